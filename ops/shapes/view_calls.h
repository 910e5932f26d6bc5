#pragma once

#include "sporeling/ops/layout.h"
#include "sporeling/ops/view.h"

// The views as calls. A view is too cheap to build one first, so each function does only if it is
// interpreted, and `run` comes back to it past the end of the chain.
namespace sporeling::op {

struct View {
  static constexpr OpKind kKind = OpKind::View;
};

struct Alias : View {
  static constexpr std::string_view kName = "Alias";
  static Tensors run(TensorSpan x) { return {x[0].alias()}; }
};

struct Reshape : View {
  static constexpr std::string_view kName = "Reshape";
  Shape shape;
  bool cheap;
  Tensors run(TensorSpan x) const {
    return {(cheap ? detail::cheap_reshape : reshape)(x[0], shape)};
  }
  void visit(Visitor& v) const { v("shape", shape)("cheap", cheap); }
};

struct Transpose : View {
  static constexpr std::string_view kName = "Transpose";
  Dims axes;
  Tensors run(TensorSpan x) const { return {permute(x[0], axes)}; }
  void visit(Visitor& v) const { v("axes", axes); }
};

struct BroadcastTo : View {
  static constexpr std::string_view kName = "BroadcastTo";
  Shape shape;
  Tensors run(TensorSpan x) const { return {broadcast_to(x[0], shape)}; }
  void visit(Visitor& v) const { v("shape", shape); }
};

struct Slice : View {
  static constexpr std::string_view kName = "Slice";
  detail::AxisRanges ranges;
  Shape shape;
  Tensor alias(const Tensor& x) const;
  Tensors run(TensorSpan x) const { return {detail::slice(x[0], ranges, shape)}; }
  void visit(Visitor& v) const {
    const auto column = [&](int64_t detail::AxisRange::* field) {
      Dims values;
      for (const detail::AxisRange& range : ranges) values.push_back(range.*field);
      return values;
    };
    using Range = detail::AxisRange;
    v("from", column(&Range::from))("to", column(&Range::to))("step", column(&Range::step));
    v("length", column(&Range::length))("shape", shape);
  }
};

struct Diagonal : View {
  static constexpr std::string_view kName = "Diagonal";
  int64_t offset;
  int64_t row;
  int64_t column;
  Tensor alias(const Tensor& m) const;
  Tensors run(TensorSpan x) const { return {diagonal(x[0], offset, row, column)}; }
  void visit(Visitor& v) const { v("offset", offset)("row", row)("column", column); }
};

struct AsStrided : View {
  static constexpr std::string_view kName = "AsStrided";
  detail::Layout to;
  Tensors run(TensorSpan x) const { return {to.view_of(x[0])}; }
  void visit(Visitor& v) const { v("shape", to.shape)("strides", to.strides)("offset", to.offset); }
};

struct ViewAsReal : View {
  static constexpr std::string_view kName = "ViewAsReal";
  static Tensors run(TensorSpan x) { return {view_as_real(x[0])}; }
};

struct ViewAsComplex : View {
  static constexpr std::string_view kName = "ViewAsComplex";
  static Tensors run(TensorSpan x) { return {view_as_complex(x[0])}; }
};

struct Reinterpret : View {
  static constexpr std::string_view kName = "Bitcast";
  DType dtype;
  Tensors run(TensorSpan x) const { return {detail::reinterpreted(x[0], dtype)}; }
  void visit(Visitor& v) const { v("dtype", dtype); }
};

}  // namespace sporeling::op
