"""The EM sweep: one E-step and the next M-step, as a reference and as fused kernels."""
