from mjx_biped import machine

machine.prepare(cpu_only=True)
