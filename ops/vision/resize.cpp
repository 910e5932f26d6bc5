#include "sporeling/ops/resize.h"

#include <cmath>

#include "sporeling/ops/autocast.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/pooling.h"
#include "sporeling/ops/window.h"

namespace sporeling {
namespace {

constexpr std::string_view kInterpolate = "interpolate";

Tensor resize_axis(const Tensor& x, int64_t axis, int64_t size, Filter filter, Alignment alignment,
                   double scale) {
  const int64_t length = x.size(axis);
  double step = scale != 0 ? 1 / scale : static_cast<double>(length) / static_cast<double>(size);
  if (alignment == Alignment::Corners && (size > 1 || filter != Filter::Area)) {
    step = static_cast<double>(length - 1) / static_cast<double>(std::max<int64_t>(size - 1, 1));
    if (step == 0 && filter == Filter::Area) step = 1;
  }
  double start = alignment == Alignment::HalfPixel ? (step - 1) / 2 : 0;
  if (filter == Filter::Nearest && alignment != Alignment::Asymmetric) start += 0.5;
  // A trace must not depend on how sizes compare, since they may be open.
  if (size == length && step == 1 && !detail::is_interpreted()) return x;
  if (is_floating(x.dtype()) || filter != Filter::Nearest) {
    return resample(x, axis, size, start, step, filter);
  }
  const Tensor every = arange(0, length, 1, DType::Float64, cpu_device());
  const Tensor sources = cast(resample(every, 0, size, start, step, filter), DType::Int64);
  return take(x, to_device(sources, x.device()), axis);
}

Tensor resize_axes(const Tensor& x, const Dims& sizes, Filter filter, Alignment alignment,
                   std::span<const double> scales) {
  const int64_t count = std::ssize(sizes);
  // The last axis costs the most per element, so it goes while the tensor is smallest.
  const bool grows =
      product(sizes, 0, count) > product(x.shape(), 2, x.rank()) || detail::is_interpreted();
  Tensor result = x;
  for (int64_t turn = 0; turn < count; ++turn) {
    const int64_t i = grows ? count - 1 - turn : turn;
    result =
        resize_axis(result, i + 2, sizes[i], filter, alignment, scales.empty() ? 0 : scales[i]);
  }
  return result.is_same(x) ? clone(x) : result;
}

/// How many spatial axes `x` has, if `mode` takes that many.
size_t spatial_axes(const Tensor& x, std::string_view mode) {
  constexpr std::array<std::pair<std::string_view, int64_t>, 7> kRanks = {{{"nearest", 0},
                                                                           {"nearest-exact", 0},
                                                                           {"area", 0},
                                                                           {"linear", 3},
                                                                           {"bilinear", 4},
                                                                           {"bicubic", 4},
                                                                           {"trilinear", 5}}};
  std::string known;
  for (const auto& [name, rank] : kRanks) {
    if (name != mode) {
      known += join_text("'", name, "', ");
    } else if (rank != 0 ? x.rank() == rank : x.rank() >= 3 && x.rank() <= 5) {
      return x.rank() - 2;
    } else {
      fail<ValueError>(kInterpolate, "'input' needs ", rank != 0 ? to_text(rank) : "3 to 5",
                       " axes in the mode '", mode, "', but got shape ", x.shape());
    }
  }
  fail<ValueError>(kInterpolate, "'mode' must be one of ", known, "but got '", mode, "'");
}

}  // namespace

Tensor resize(const Tensor& x, const Dims& sizes, Filter filter, Alignment alignment,
              std::span<const double> scales) {
  if (std::ssize(sizes) != x.rank() - 2 || (!scales.empty() && scales.size() != sizes.size())) {
    fail<ValueError>("Resize",
                     "each axis after the first two needs a size, and a scale if any has ",
                     "one, but got ", sizes, " and ", scales.size(), " scales for ", x.shape());
  }
  const bool overshoots = filter >= Filter::Cubic && filter <= Filter::TabledSpline;
  if (!overshoots || !is_floating(x.dtype()))
    return resize_axes(x, sizes, filter, alignment, scales);
  // What lies between two axes may then not fit 16 bits.
  const DType dtype = detail::autocast_type("Composition", {&x, 1}).value_or(x.dtype());
  const Autocast exact(std::nullopt);
  return cast(resize_axes(cast(x, widened(dtype)), sizes, filter, alignment, scales), dtype);
}

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  const std::string& mode = options.mode;
  const size_t axes = spatial_axes(x, mode);
  std::vector<double> scales = options.scale_factor;
  if (options.size.empty() == scales.empty()) {
    fail<ValueError>(kInterpolate, "give either a size or a scale, but got ",
                     scales.empty() ? "neither" : "both");
  }
  if (options.recompute_scale_factor && scales.empty()) {
    fail<ValueError>(kInterpolate, "'recompute_scale_factor' needs a scale, but got a size");
  }
  if (scales.size() == 1) scales.resize(axes, options.scale_factor[0]);
  if (!scales.empty() && scales.size() != axes) {
    fail<ValueError>(kInterpolate, "the scale needs ", axes, " values, but got ", scales.size());
  }
  Dims sizes = options.size;
  for (const double scale : scales) {
    const double size = static_cast<double>(x.shape()[sizes.size() + 2]) * scale;
    if (std::isnan(size) || size < 1 || size >= 0x1p31) {
      fail<ValueError>(kInterpolate, "'scale_factor' must give sizes in [1, 2**31), but got ",
                       scale, " for shape ", x.shape());
    }
    sizes.push_back(static_cast<int64_t>(size));
  }
  sizes = op::per_axis(kInterpolate, "size", sizes, axes, 1);
  if (options.recompute_scale_factor) scales.clear();

  if (mode.ends_with("linear") || mode == "bicubic") {
    const bool corners = options.align_corners.value_or(false);
    const Filter cubic =
        options.cubic.value_or(corners ? Filter::TabledCubic : Filter::TabledSpline);
    return resize(x, sizes, mode == "bicubic" ? cubic : Filter::Linear,
                  corners ? Alignment::Corners : Alignment::HalfPixel, scales);
  }
  if (options.align_corners) {
    fail<ValueError>(kInterpolate, "the mode '", mode, "' takes no 'align_corners'");
  }
  if (mode == "area") return adaptive_avg_pool(x, sizes);
  return resize(x, sizes, Filter::Nearest,
                mode == "nearest" ? Alignment::Asymmetric : Alignment::HalfPixel, scales);
}

}  // namespace sporeling
