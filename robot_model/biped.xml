<!-- Links, joints and looks. Servos, the floor and contacts are added from biped.toml.
     Metres, kilograms, radians; x forward, y left, z up. Geoms are for drawing only.
     A "sole" site sits at the centre of the sole's underside and has its half length and width. -->
<mujoco model="biped">
  <compiler angle="radian" inertiafromgeom="false"/>
  <default>
    <geom type="box" rgba="0.75 0.77 0.8 1"/>
    <site size="0.003" group="4"/>
    <default class="servo">
      <geom size="0.01 0.02 0.02" rgba="0.16 0.16 0.18 1"/>
    </default>
    <default class="print">
      <geom rgba="0.95 0.5 0.12 1"/>
    </default>
  </default>
  <worldbody>
    <body name="torso" pos="0.022936 0 0.29416">
      <freejoint/>
      <inertial mass="0.19949" pos="-0.02798 0 0.08349" diaginertia="107.9e-5 81.9e-5 38.4e-5"/>
      <geom class="print" size="0.03 0.059 0.07" pos="-0.023 0 0.106"/>
      <geom class="print" size="0.003 0.059 0.024" pos="-0.05 0 0.012"/>
      <geom class="servo" size="0.001 0.035 0.009" pos="0.007 0 0.145"/>
      <site name="imu" pos="-0.023 0 0.05"/>
      <body name="jetson" pos="-0.01795 0 0.10323">
        <inertial mass="0.241" pos="0 0 0" diaginertia="21.9e-5 11.1e-5 14.2e-5"/>
      </body>
      <body name="hip_servos" pos="-0.02344 0 0.01633">
        <inertial mass="0.17" pos="0 0 0" diaginertia="17.2e-5 2.6e-5 15.8e-5"/>
        <geom class="servo" size="0.02 0.02 0.024" pos="0 0.0274 -0.004"/>
        <geom class="servo" size="0.02 0.02 0.024" pos="0 -0.0274 -0.004"/>
      </body>
      <body name="left_hip" pos="-0.023436 0.037352 0.040074">
        <inertial mass="0.02952" pos="-0.00694 0 -0.04858" diaginertia="2.7e-5 3.8e-5 1.3e-5"/>
        <joint name="left_hip_yaw" axis="0 0 1" range="-1.5708 0.6981"/>
        <geom size="0.028 0.01 0.0015" pos="0 0 -0.054"/>
        <geom size="0.0015 0.01 0.02" pos="0.0265 0 -0.073"/>
        <geom size="0.0015 0.01 0.02" pos="-0.0265 0 -0.073"/>
        <body name="left_hip_block" pos="0.0235 0 -0.083">
          <inertial mass="0.1119" pos="-0.02345 0.01075 -0.00459" diaginertia="3.7e-5 3.1e-5 3.6e-5"/>
          <joint name="left_hip_roll" axis="1 0 0" range="-1.5708 0.7854"/>
          <geom class="servo" size="0.02 0.02 0.01" pos="-0.0235 0.01 0"/>
          <geom size="0.01 0.028 0.0015" pos="-0.0235 0.01 -0.0115"/>
          <geom size="0.01 0.0015 0.019" pos="-0.0235 0.0365 -0.031"/>
          <geom size="0.01 0.0015 0.019" pos="-0.0235 -0.0165 -0.031"/>
          <body name="left_thigh" pos="-0.023477 -0.013383 -0.039959">
            <inertial mass="0.11165" pos="0 0.02361 -0.01727" diaginertia="6.2e-5 4.2e-5 2.7e-5"/>
            <joint name="left_hip_pitch" axis="0 1 0" range="-2.0071 2.0071"/>
            <geom class="servo" pos="0 0.0235 -0.01"/>
            <geom size="0.01 0.028 0.0015" pos="0 0.0235 -0.0315"/>
            <geom size="0.01 0.0015 0.02" pos="0 0.05 -0.053"/>
            <geom size="0.01 0.0015 0.02" pos="0 -0.003 -0.053"/>
            <body name="left_shin" pos="0 0.000432 -0.063998">
              <inertial mass="0.19215" pos="0 0.02355 -0.03712" diaginertia="18.4e-5 16.1e-5 3.6e-5"/>
              <joint name="left_knee" axis="0 1 0" range="0 2.3562"/>
              <geom class="servo" pos="0 0.0235 -0.01"/>
              <geom size="0.011 0.022 0.007" pos="0 0.0235 -0.037"/>
              <geom class="servo" pos="0 0.0235 -0.064"/>
              <body name="left_ankle" pos="0 -0.0015 -0.074233">
                <inertial mass="0.03166" pos="0 0.02 -0.025" diaginertia="1.9e-5 1.8e-5 1.9e-5"/>
                <joint name="left_ankle_pitch" axis="0 1 0" range="-1.9199 1.9199"/>
                <geom size="0.01 0.0015 0.016" pos="0 0.0515 -0.008"/>
                <geom size="0.01 0.0015 0.016" pos="0 -0.0015 -0.008"/>
                <geom size="0.01 0.028 0.0015" pos="0 0.025 -0.0235"/>
                <geom size="0.028 0.01 0.0015" pos="0 0.015 -0.0265"/>
                <geom size="0.0015 0.01 0.016" pos="0.0265 0.015 -0.042"/>
                <geom size="0.0015 0.01 0.016" pos="-0.0265 0.015 -0.042"/>
                <body name="left_foot" pos="0.0235 0.015 -0.05">
                  <inertial mass="0.15738" pos="-0.02132 0.01017 -0.00822" diaginertia="4.8e-5 6e-5 7.2e-5"/>
                  <joint name="left_ankle_roll" axis="1 0 0" range="-1.5708 0.4363"/>
                  <geom class="servo" size="0.02 0.02 0.01" pos="-0.0235 0.01 -0.002"/>
                  <geom class="print" size="0.0375 0.03 0.005" pos="-0.01698 0.00933 -0.01746"/>
                  <site name="left_sole" type="box" size="0.0375 0.03 0.005" pos="-0.01698 0.00933 -0.02246"/>
                  <site name="left_foot" pos="-0.02036 0.01077 -0.00948"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip" pos="-0.023436 -0.037352 0.040074">
        <inertial mass="0.02952" pos="-0.00694 0 -0.04858" diaginertia="2.7e-5 3.8e-5 1.3e-5"/>
        <joint name="right_hip_yaw" axis="0 0 1" range="-0.6981 1.5708"/>
        <geom size="0.028 0.01 0.0015" pos="0 0 -0.054"/>
        <geom size="0.0015 0.01 0.02" pos="0.0265 0 -0.073"/>
        <geom size="0.0015 0.01 0.02" pos="-0.0265 0 -0.073"/>
        <body name="right_hip_block" pos="0.0235 0 -0.083">
          <inertial mass="0.1119" pos="-0.02345 -0.01075 -0.00459" diaginertia="3.7e-5 3.1e-5 3.6e-5"/>
          <joint name="right_hip_roll" axis="1 0 0" range="-0.7854 1.5708"/>
          <geom class="servo" size="0.02 0.02 0.01" pos="-0.0235 -0.01 0"/>
          <geom size="0.01 0.028 0.0015" pos="-0.0235 -0.01 -0.0115"/>
          <geom size="0.01 0.0015 0.019" pos="-0.0235 -0.0365 -0.031"/>
          <geom size="0.01 0.0015 0.019" pos="-0.0235 0.0165 -0.031"/>
          <body name="right_thigh" pos="-0.023477 0.013383 -0.039959">
            <inertial mass="0.11165" pos="0 -0.02361 -0.01727" diaginertia="6.2e-5 4.2e-5 2.7e-5"/>
            <joint name="right_hip_pitch" axis="0 1 0" range="-2.0071 2.0071"/>
            <geom class="servo" pos="0 -0.0235 -0.01"/>
            <geom size="0.01 0.028 0.0015" pos="0 -0.0235 -0.0315"/>
            <geom size="0.01 0.0015 0.02" pos="0 -0.05 -0.053"/>
            <geom size="0.01 0.0015 0.02" pos="0 0.003 -0.053"/>
            <body name="right_shin" pos="0 -0.000432 -0.063998">
              <inertial mass="0.19215" pos="0 -0.02355 -0.03712" diaginertia="18.4e-5 16.1e-5 3.6e-5"/>
              <joint name="right_knee" axis="0 1 0" range="0 2.3562"/>
              <geom class="servo" pos="0 -0.0235 -0.01"/>
              <geom size="0.011 0.022 0.007" pos="0 -0.0235 -0.037"/>
              <geom class="servo" pos="0 -0.0235 -0.064"/>
              <body name="right_ankle" pos="0 0.0015 -0.074233">
                <inertial mass="0.03166" pos="0 -0.02 -0.025" diaginertia="1.9e-5 1.8e-5 1.9e-5"/>
                <joint name="right_ankle_pitch" axis="0 1 0" range="-1.9199 1.9199"/>
                <geom size="0.01 0.0015 0.016" pos="0 -0.0515 -0.008"/>
                <geom size="0.01 0.0015 0.016" pos="0 0.0015 -0.008"/>
                <geom size="0.01 0.028 0.0015" pos="0 -0.025 -0.0235"/>
                <geom size="0.028 0.01 0.0015" pos="0 -0.015 -0.0265"/>
                <geom size="0.0015 0.01 0.016" pos="0.0265 -0.015 -0.042"/>
                <geom size="0.0015 0.01 0.016" pos="-0.0265 -0.015 -0.042"/>
                <body name="right_foot" pos="0.0235 -0.015 -0.05">
                  <inertial mass="0.15738" pos="-0.02132 -0.01017 -0.00822" diaginertia="4.8e-5 6e-5 7.2e-5"/>
                  <joint name="right_ankle_roll" axis="1 0 0" range="-0.4363 1.5708"/>
                  <geom class="servo" size="0.02 0.02 0.01" pos="-0.0235 -0.01 -0.002"/>
                  <geom class="print" size="0.0375 0.03 0.005" pos="-0.01698 -0.00933 -0.01746"/>
                  <site name="right_sole" type="box" size="0.0375 0.03 0.005" pos="-0.01698 -0.00933 -0.02246"/>
                  <site name="right_foot" pos="-0.02036 -0.01077 -0.00948"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
