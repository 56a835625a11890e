import os

# As the command does: the matrices are small, and tests run side by side.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
