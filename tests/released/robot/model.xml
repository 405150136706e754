<mujoco>
  <compiler angle="radian" inertiafromgeom="false" />
  <default>
    <geom type="box" contype="0" conaffinity="0" />
  </default>
  <worldbody>
    <body name="part10" pos="0 0 0">
      <freejoint />
      <inertial mass="0.6" diaginertia="0.0009 0.0009 0.00144" pos="0 0 0.04" quat="0.5 0.5 0.5 0.5" />
      <geom name="00_part10.stl" size="0.03 0.06 0.06" rgba="0.7 0.7 0.7 1" pos="0 0 0.04" quat="1 0 0 0" />
      <body name="part13" pos="-0.04 0 0.03">
        <inertial mass="0.15" diaginertia="2.5e-05 5e-05 6.5e-05" pos="0 0 0" quat="0.5 -0.5 -0.5 0.5" />
        <geom name="01_part13.stl" size="0.02744 0.03572 0.02731" rgba="0.7 0.7 0.7 1" pos="0 0 0" quat="-0.1192891 0.264736 0.9477589 -0.1320535" />
      </body>
      <body name="part2" pos="0 -0.045 -0.07">
        <inertial mass="0.08" diaginertia="8.666667e-06 6.933333e-05 7.266667e-05" pos="0 0 -0.05" quat="0.7071068 0 0.7071068 0" />
        <joint name="Revolute 2" pos="0 0 0" axis="0 -1 0" range="-1.5 1.5" />
        <geom name="02_part2.stl" size="0.01737 0.05304 0.03616" rgba="0.7 0.7 0.7 1" pos="0 0 -0.05" quat="0.5283043 0.8039353 -0.2224696 -0.1583982" />
        <body name="part14" pos="0 0 0">
          <inertial mass="0.08" diaginertia="8.666667e-06 1.333333e-05 1.666667e-05" pos="-0.01 0 0" quat="1 0 0 0" />
          <joint name="Revolute 14" pos="0 0 0" axis="-1 0 0" range="-1.5 1.5" />
          <geom name="03_part14.stl" size="0.02464 0.02546 0.02414" rgba="0.7 0.7 0.7 1" pos="-0.01 0 0" quat="0.8561995 -0.0258243 0.4057983 -0.3187212" />
          <body name="part0" pos="0 0 -0.11">
            <inertial mass="0.08" diaginertia="8.666667e-06 6.933333e-05 7.266667e-05" pos="0 0 -0.05" quat="0.7071068 0 0.7071068 0" />
            <joint name="Revolute 0" pos="0 0 0" axis="0 1 0" range="-0.1 2.2" />
            <geom name="04_part0.stl" size="0.0243 0.04924 0.04351" rgba="0.7 0.7 0.7 1" pos="0 0 -0.05" quat="0.7968571 0.3376829 -0.2620169 -0.4270084" />
            <body name="part9" pos="0 0 -0.105">
              <inertial mass="0.08" diaginertia="5.333333e-06 8.666667e-06 8.666667e-06" pos="0 0 0" quat="-0.4790881 0.5200717 -0.5200717 0.4790881" />
              <joint name="Revolute 9" pos="0 0 0" axis="0 1 0" range="-1.5 1.5" />
              <geom name="05_part9.stl" size="0.01883 0.02034 0.01834" rgba="0.7 0.7 0.7 1" pos="0 0 0" quat="0.8813904 -0.2759691 0.1817594 -0.337573" />
              <body name="part4" pos="0 0 -0.025">
                <inertial mass="0.05" diaginertia="1.541667e-05 5.083333e-05 6.541667e-05" pos="0.015 0 -0.005" quat="0 1 0 0" />
                <geom name="06_part4.stl" size="0.05209 0.03217 0.06018" rgba="0.7 0.7 0.7 1" pos="0.015 0 -0.005" quat="0.6540707 -0.5541728 0.1649325 -0.4877307" />
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="part15" pos="0 0.09 0.08">
        <inertial mass="0.06" diaginertia="4e-06 5.2e-05 5.2e-05" pos="0 0 -0.05" quat="0.5285438 -0.4697248 -0.5285438 -0.4697248" />
        <joint name="Revolute 15" pos="0 0 0" axis="0 1 0" range="-1.5 1.5" />
        <geom name="07_part15.stl" size="0.04566 0.04333 0.0146" rgba="0.7 0.7 0.7 1" pos="0 0 -0.05" quat="0.3711482 0.7064032 -0.1306026 -0.5883761" />
        <body name="part1" pos="0 0 -0.1">
          <inertial mass="0.06" diaginertia="4e-06 5.2e-05 5.2e-05" pos="0 0 -0.05" quat="0.5314724 0.4664088 -0.5314724 0.4664088" />
          <joint name="Revolute 1" pos="0 0 0" axis="1 0 0" range="-1.5 1.5" />
          <geom name="08_part1.stl" size="0.04705 0.03786 0.02359" rgba="0.7 0.7 0.7 1" pos="0 0 -0.05" quat="-0.2235458 -0.568282 0.2095714 0.7636509" />
        </body>
      </body>
      <body name="part5" pos="0 0 0.1">
        <inertial mass="0.1" diaginertia="4.166667e-05 4.166667e-05 4.166667e-05" pos="0.01 0 0.03" quat="0.0226033 0.7067454 0.0226033 0.7067454" />
        <joint name="Revolute 5" pos="0 0 0" axis="0 0 1" range="-1.5 1.5" />
        <geom name="09_part5.stl" size="0.03779 0.03614 0.03975" rgba="0.7 0.7 0.7 1" pos="0.01 0 0.03" quat="0.7254809 -0.338494 -0.4237439 -0.423722" />
      </body>
      <body name="part7" pos="0 -0.09 0.08">
        <inertial mass="0.06" diaginertia="4e-06 5.2e-05 5.2e-05" pos="0 0 -0.05" quat="0.5105254 0.4892483 0.5105254 -0.4892483" />
        <joint name="Revolute 7" pos="0 0 0" axis="0 1 0" range="-1.5 1.5" />
        <geom name="10_part7.stl" size="0.02138 0.02 0.05192" rgba="0.7 0.7 0.7 1" pos="0 0 -0.05" quat="0.6912415 -0.0088988 -0.1529975 -0.7061854" />
        <body name="part6" pos="0 0 -0.1">
          <inertial mass="0.06" diaginertia="4e-06 5.2e-05 5.2e-05" pos="0 0 -0.05" quat="0.1567296 0.6895186 -0.1567296 0.6895186" />
          <joint name="Revolute 6" pos="0 0 0" axis="-1 0 0" range="-1.5 1.5" />
          <geom name="11_part6.stl" size="0.03542 0.04984 0.01897" rgba="0.7 0.7 0.7 1" pos="0 0 -0.05" quat="0.2186399 0.4712912 0.4717828 0.7123919" />
        </body>
      </body>
      <body name="part3" pos="0 0.045 -0.07">
        <inertial mass="0.08" diaginertia="8.666667e-06 6.933333e-05 7.266667e-05" pos="0 0 -0.05" quat="0.7071068 0 0.7071068 0" />
        <joint name="Revolute 3" pos="0 0 0" axis="0 1 0" range="-1.5 1.5" />
        <geom name="12_part3.stl" size="0.03485 0.05051 0.03262" rgba="0.7 0.7 0.7 1" pos="0 0 -0.05" quat="0.5416879 0.6152036 -0.5440945 -0.1790531" />
        <body name="part16" pos="0 0 0">
          <inertial mass="0.08" diaginertia="8.666667e-06 1.333333e-05 1.666667e-05" pos="-0.01 0 0" quat="1 0 0 0" />
          <joint name="Revolute 16" pos="0 0 0" axis="1 0 0" range="-1.5 1.5" />
          <geom name="13_part16.stl" size="0.02568 0.02478 0.01562" rgba="0.7 0.7 0.7 1" pos="-0.01 0 0" quat="0.9537677 -0.1957169 -0.030863 -0.2259856" />
          <body name="part11" pos="0 0 -0.11">
            <inertial mass="0.08" diaginertia="8.666667e-06 6.933333e-05 7.266667e-05" pos="0 0 -0.05" quat="0.7071068 0 0.7071068 0" />
            <joint name="Revolute 11" pos="0 0 0" axis="0 -1 0" range="-2.2 0.1" />
            <geom name="14_part11.stl" size="0.04415 0.04999 0.02566" rgba="0.7 0.7 0.7 1" pos="0 0 -0.05" quat="-0.1258562 -0.4649659 0.4368932 0.7596652" />
            <body name="part8" pos="0 0 -0.105">
              <inertial mass="0.08" diaginertia="5.333333e-06 8.666667e-06 8.666667e-06" pos="0 0 0" quat="0.4544122 -0.5417652 0.5417652 -0.4544122" />
              <joint name="Revolute 8" pos="0 0 0" axis="0 1 0" range="-1.5 1.5" />
              <geom name="15_part8.stl" size="0.01823 0.02022 0.01831" rgba="0.7 0.7 0.7 1" pos="0 0 0" quat="-0.0192182 -0.5153416 0.3271841 0.791836" />
              <body name="part12" pos="0 0 -0.025">
                <inertial mass="0.05" diaginertia="1.541667e-05 5.083333e-05 6.541667e-05" pos="0.015 0 -0.005" quat="1 0 0 0" />
                <geom name="16_part12.stl" size="0.05614 0.03031 0.03736" rgba="0.7 0.7 0.7 1" pos="0.015 0 -0.005" quat="0.1207891 -0.032873 0.8759922 0.4657971" />
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
