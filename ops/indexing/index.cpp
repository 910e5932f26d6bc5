#include "sporeling/ops/index.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/gather.h"

namespace sporeling {
namespace {

constexpr std::string_view kOp = "Index";

bool is_mask(const Tensor& subscript) { return subscript.dtype() == DType::Bool; }

int64_t axes_taken(const Subscript& subscript) {
  if (const auto* tensor = std::get_if<Tensor>(&subscript)) {
    return is_mask(*tensor) ? tensor->rank() : 1;
  }
  return std::holds_alternative<int64_t>(subscript) || std::holds_alternative<Slice>(subscript) ? 1
                                                                                                : 0;
}

/// The positions that `slice` selects, in ascending order.
detail::AxisRange range_of(const Slice& slice, int64_t size) {
  if (slice.step == 0) fail<ValueError>(kOp, "the step of a slice must not be 0");
  const bool forward = slice.step > 0;
  const int64_t step = std::abs(std::clamp(slice.step, -size - 1, size + 1));
  const int64_t low = forward ? 0 : -1;
  const int64_t high = low + size;
  const auto bound = [&](std::optional<int64_t> given, int64_t absent) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, low, high) : absent;
  };
  const int64_t start = bound(slice.start, forward ? low : high);
  const int64_t stop = bound(slice.stop, forward ? high : low);
  const int64_t span = forward ? stop - start : start - stop;
  const int64_t length =
      step == 1 || span <= 0 ? std::max<int64_t>(span, 0) : ((span - 1) / step) + 1;
  if (!forward) return {length > 0 ? start - ((length - 1) * step) : 0, length, step};
  return {length > 0 ? start : 0, length, slice.step, slice.start.value_or(0),
          slice.stop.value_or(INT64_MAX)};
}

void require_mask_fits(const Tensor& mask, const Tensor& x, int64_t axis) {
  if (mask.rank() > x.rank() - axis ||
      !std::equal(mask.shape().begin(), mask.shape().end(), x.shape().begin() + axis)) {
    fail<IndexError>(kOp, "a mask must match ", x.shape(), " from axis ", axis, " on, but got ",
                     mask.shape());
  }
}

/// Subscripts as three steps: a view, a gather from it if there are `indices`, and a flip.
class Resolution {
 public:
  Resolution(const Tensor& x, std::span<const Subscript> subscripts) : x_(x) {
    int64_t untouched = x.rank();
    for (const Subscript& subscript : subscripts) untouched -= axes_taken(subscript);
    if (untouched < 0) {
      fail<IndexError>(kOp, "a tensor of shape ", x.shape(), " takes at most ", x.rank(),
                       " subscripts, but got ", x.rank() - untouched);
    }
    bool seen_ellipsis = false;
    bool in_run = false;
    for (const Subscript& subscript : subscripts) {
      const auto* position = std::get_if<int64_t>(&subscript);
      const auto* tensor = std::get_if<Tensor>(&subscript);
      const bool was_in_run = std::exchange(in_run, position != nullptr || tensor != nullptr);
      if (in_run && !was_in_run) ++runs_;
      if (position != nullptr) {
        ranges_.push_back(detail::one_position(*position, next_size()));
      } else if (tensor != nullptr) {
        add_tensor(to_device(*tensor, x.device()));
      } else if (const auto* slice = std::get_if<Slice>(&subscript)) {
        if (slice->step < 0) flipped.push_back(std::ssize(shape_));
        keep(range_of(*slice, next_size()));
      } else if (std::holds_alternative<NewAxis>(subscript)) {
        shape_.push_back(1);
      } else {
        if (std::exchange(seen_ellipsis, true)) fail<IndexError>(kOp, "'...' may appear once only");
        for (int64_t i = 0; i < untouched; ++i) keep(detail::whole_axis(next_size()));
      }
    }
    while (std::ssize(ranges_) < x.rank()) keep(detail::whole_axis(next_size()));
    view = detail::slice(x, std::move(ranges_), std::move(shape_));
    if (!indices.empty()) place_indices();
  }

  /// The shape after the gather.
  Shape shape() const {
    Shape result(view.shape().begin(), view.shape().begin() + axis);
    result.append(index_shape_.begin(), index_shape_.end());
    result.append(view.shape().begin() + axis + indices.size(), view.shape().end());
    return result;
  }

  Tensor view;
  Tensors indices;
  int64_t axis = 0;
  Dims flipped;

 private:
  int64_t next_size() const { return x_.size(std::ssize(ranges_)); }

  void keep(detail::AxisRange range) {
    ranges_.push_back(range);
    shape_.push_back(range.length);
  }

  void add_positions(Tensor positions) {
    indexed_axes_.push_back(std::ssize(shape_));
    indices.push_back(std::move(positions));
  }

  void add_tensor(const Tensor& subscript) {
    if (is_integer(subscript.dtype())) {
      add_positions(subscript);
      keep(detail::whole_axis(next_size()));
    } else if (!is_mask(subscript)) {
      fail<IndexError>(kOp, "a tensor subscript must hold integers or booleans, but got ",
                       subscript.dtype());
    } else if (subscript.rank() == 0) {
      add_positions(zeros({item(subscript).as<int64_t>()}, DType::Int64, x_.device()));
      shape_.push_back(1);
    } else {
      require_mask_fits(subscript, x_, std::ssize(ranges_));
      for (const Tensor& positions : unbind(nonzero(subscript), 1)) {
        add_positions(positions);
        keep(detail::whole_axis(next_size()));
      }
    }
  }

  /// NumPy's rule: the indices' shape takes their place if they are adjacent, and else goes first.
  void place_indices() {
    for (const Tensor& positions : indices) {
      try {
        index_shape_ = broadcast_shapes(kOp, index_shape_, positions.shape());
      } catch (const ValueError& error) {
        throw IndexError(error.what());
      }
    }
    axis = indexed_axes_[0];
    if (runs_ > 1) {
      Dims order = indexed_axes_;
      for (int64_t i = 0; i < view.rank(); ++i) {
        if (!indexed_axes_.contains(i)) order.push_back(i);
      }
      for (int64_t& a : flipped) a = std::ranges::find(order, a) - order.begin();
      view = permute(view, order);
      axis = 0;
    }
    for (int64_t& a : flipped) {
      if (a > axis) a += std::ssize(index_shape_) - std::ssize(indices);
    }
  }

  const Tensor& x_;
  detail::AxisRanges ranges_;
  Shape shape_;
  Shape index_shape_;
  Dims indexed_axes_;
  /// How many separate runs of integer and tensor subscripts there are.
  int runs_ = 0;
};

/// Writes one value under a mask without finding its positions, which would wait for the device.
bool fill_under_mask(const Tensor& x, std::span<const Subscript> subscripts, const Operand& value) {
  const Tensor* mask = subscripts.size() == 1 ? std::get_if<Tensor>(subscripts.data()) : nullptr;
  if (mask == nullptr || !is_mask(*mask) || value.numel() != 1) return false;
  require_mask_fits(*mask, x, 0);
  Shape shape = mask->shape();
  shape.resize(x.rank(), 1);
  const Autocast exact(std::nullopt);
  copy_into(x, where(detail::cheap_reshape(to_device(*mask, x.device()), shape),
                     detail::cheap_reshape(tensor_like(value, x), {}), x));
  return true;
}

}  // namespace

Tensor index(const Tensor& x, std::span<const Subscript> subscripts) {
  Resolution s(x, subscripts);
  if (!s.indices.empty()) s.view = gather(s.view, s.indices, {.axis = s.axis});
  return s.flipped.empty() ? std::move(s.view) : flip(s.view, s.flipped);
}

void index_put(const Tensor& x, std::span<const Subscript> subscripts, const Operand& value) {
  if (fill_under_mask(x, subscripts, value)) return;
  const Resolution s(x, subscripts);
  const Shape shape = s.shape();
  Tensor source = value;
  while (source.rank() > std::ssize(shape) && source.size(0) == 1) source = select(source, 0, 0);
  if (!s.flipped.empty() && source.numel() > 1) {
    source = flip(broadcast_to(source, shape), s.flipped);
  }
  if (s.indices.empty()) {
    copy_into(s.view, source);
  } else {
    scatter_into(s.view, s.indices, source, {.axis = s.axis});
  }
}

}  // namespace sporeling
