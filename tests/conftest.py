import os

from mjx_biped import machine

# The tests' networks are tiny, so compiling them takes far longer than running them.
QUICK_COMPILATION = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
os.environ.setdefault("XLA_FLAGS", QUICK_COMPILATION)
machine.prepare(cpu_only=True)
