"""A sweep as Triton's users write it. Dr. Perf finds it with no config."""

import kernels
import torch
import triton.testing


@triton.testing.perf_report(
    triton.testing.Benchmark(
        x_names=["size"],
        x_vals=[2**22, 2**26] if kernels.DEVICE == "cuda" else [2**11, 2**13],
        line_arg="kernel",
        line_vals=["scale", "clip"],
        line_names=["Scale", "Clip"],
        ylabel="GB/s",
        plot_name="elementwise",
        args={},
    )
)
def bandwidth(size, kernel):
    values, function = torch.randn(size, device=kernels.DEVICE), getattr(kernels, kernel)
    times = triton.testing.do_bench(lambda: function(values, 0.5), quantiles=[0.5, 0.8, 0.2])
    return tuple(2 * values.nbytes / milliseconds / 1e6 for milliseconds in times)


if __name__ == "__main__":
    bandwidth.run(print_data=True, save_path=".")
