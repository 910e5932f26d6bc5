#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sporeling/core/small_vector.h"

namespace sporeling {

/// One integer per axis: sizes, strides, or a list of axes.
using Dims = SmallVector<int64_t, 6>;
using Shape = Dims;

inline constexpr size_t kMaxRank = 32;

std::string to_text(const Dims& dims);

/// The number of elements. Throws ValueError for a negative size, a rank above `kMaxRank`, or a
/// count whose bytes would not fit in 64 bits.
int64_t element_count(std::string_view op, const Shape& shape);

/// The product of `dims[begin:end]`.
int64_t product(const Dims& dims, int64_t begin, int64_t end);

/// The axes 0 to `rank - 1`.
Dims all_axes(int64_t rank);

/// `axis` in [0, rank), where a negative one counts from the end. Throws ValueError.
int64_t wrap_axis(std::string_view op, int64_t axis, int64_t rank);

/// `wrap_axis` for each, refusing an axis named twice.
Dims wrap_axes(std::string_view op, const Dims& axes, int64_t rank);

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

/// Strides, in elements, of a dense row-major layout.
Dims contiguous_strides(const Shape& shape);

/// Strides of a dense layout that nests the axes as in `order`, outermost first.
Dims strides_in_order(const Shape& shape, const Dims& order);

/// The axes from the largest stride to the smallest.
Dims memory_order(const Dims& strides);

/// All axes in order, but `axis` innermost. With axis 1 this is channels-last.
Dims order_with_last(int64_t rank, int64_t axis);

/// Whether two sets of strides address the same elements. A size-1 axis has no say.
bool same_strides(const Shape& shape, const Dims& a, const Dims& b);

/// The strides that read a layout as if broadcast to `target`: 0 along each stretched axis.
Dims broadcast_strides(const Shape& shape, const Dims& strides, const Shape& target);

}  // namespace sporeling
