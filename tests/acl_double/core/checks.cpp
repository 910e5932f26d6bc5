#include "core/checks.h"

#include <algorithm>
#include <cmath>

#include "core/machine.h"

namespace acl_double {
namespace {

[[noreturn]] void reject(const std::string& message) {
  refuse(Rule::kArguments, kOperatorParamInvalid, message);
}

Number round_to_hf32(Number value) {
  constexpr int kSignificantBits = 12;
  int exponent = 0;
  const Number fraction = std::frexp(value, &exponent);
  return std::ldexp(std::rint(std::ldexp(fraction, kSignificantBits)), exponent - kSignificantBits);
}

}  // namespace

void expect(bool condition, const char* message) {
  if (!condition) reject(message);
}

void expect_dtype(const View& view, DTypes allowed) {
  if (!view.present || (DTypes(view.dtype).bits & allowed.bits) != 0) return;
  reject("aclDataType " + std::to_string(static_cast<int>(view.dtype)) +
         " is not allowed for the tensor of shape " + to_string(view.shape));
}

void expect_shape(const View& view, const Dims& shape) {
  if (!view.present || view.shape == shape) return;
  reject("expected shape " + to_string(shape) + ", but got " + to_string(view.shape));
}

void expect_tensor(const View& view, DTypes allowed, const Dims& shape) {
  expect_dtype(view, allowed);
  expect_shape(view, shape);
}

void expect_like(const View& view, const View& model) {
  expect_tensor(view, model.dtype, model.shape);
}

void expect_rank(const View& view, int64_t lowest, int64_t highest) {
  if (view.rank() >= lowest && view.rank() <= highest) return;
  reject("expected rank " + std::to_string(lowest) + " to " + std::to_string(highest) +
         ", but got shape " + to_string(view.shape));
}

int expect_one_of(const char* text, std::initializer_list<const char*> choices) {
  require(text != nullptr, Rule::kArguments, kOperatorNullPointer, "a string is NULL");
  const auto* found = std::find(choices.begin(), choices.end(), std::string(text));
  if (found == choices.end()) reject("the double does not know the option " + std::string(text));
  return static_cast<int>(found - choices.begin());
}

void expect_absent(const View& view) {
  expect(!view.present, "the double does not simulate this optional tensor");
}

void expect_named_format(const View& view) {
  expect(!view.present || view.format != Format::kNd, "the format must be NCL, NCHW or NCDHW");
}

void expect_converts(DType from, DType to) {
  expect(category(from) <= category(to), "a value cannot convert to a lower category of dtype");
}

bool note_processor(DType dtype, DTypes on_ai_core) {
  if ((DTypes(dtype).bits & on_ai_core.bits) != 0) return true;
  ++counter("ai_cpu");
  return false;
}

Format format_of_rank(int64_t rank) {
  if (rank == 3) return Format::kNcl;
  if (rank == 4) return Format::kNchw;
  return rank == 5 ? Format::kNcdhw : Format::kNd;
}

int64_t wrap_axis(int64_t axis, int64_t rank) {
  rank = std::max<int64_t>(rank, 1);
  expect(axis >= -rank && axis < rank, "an axis is out of range");
  return axis < 0 ? axis + rank : axis;
}

Dims wrap_axes(const Dims& axes, int64_t rank) {
  Dims wrapped;
  for (const int64_t given : axes) {
    const int64_t axis = wrap_axis(given, rank);
    expect(std::ranges::count(wrapped, axis) == 0, "an axis is repeated");
    wrapped.push_back(axis);
  }
  return rank == 0 ? Dims{} : wrapped;
}

Dims broadcast(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Dims shape = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    int64_t& dim = shape[a.size() - b.size() + axis];
    if (dim == 1) dim = b[axis];
    if (b[axis] != 1 && b[axis] != dim) {
      reject("shapes " + to_string(a) + " and " + to_string(b) + " do not broadcast");
    }
  }
  return shape;
}

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (category(a) != category(b)) return category(a) > category(b) ? a : b;
  if (item_size(a) != item_size(b)) return item_size(a) > item_size(b) ? a : b;
  return category(a) == Category::kFloat ? kF32 : kI16;
}

Cube::Cube(DType dtype, int8_t math_type) {
  expect(math_type >= 0 && math_type <= 3, "cubeMathType must be 0 to 3");
  if (dtype == kF32 && math_type != 0)
    precision_ = math_type == 2 ? Precision::kHalf : Precision::kHf32;
}

Values Cube::read(const View& view) const {
  Values values = view.read();
  if (precision_ == Precision::kKept) return values;
  for (Number& value : values) {
    value = precision_ == Precision::kHalf ? convert(value, kF16) : round_to_hf32(value);
  }
  return values;
}

Unordered::Unordered() {
  if (current_context().deterministic) return;
  // Under half a rounding, so that exact sums stay exact.
  drift_ = std::sin(static_cast<Number>(counter("launches"))) * 0x1p-26L;
}

void Unordered::write(const View& view, Values sums) const {
  if (view.dtype == kF32) {
    for (Number& sum : sums) sum *= 1 + drift_;
  }
  view.write(sums);
}

void fault_unless(bool condition, const char* message) {
  require(condition, Rule::kDeviceFault, kCoreException, message);
}

int64_t checked_index(Number index, int64_t size) {
  fault_unless(index >= 0 && index < size, "an index is out of range");
  return static_cast<int64_t>(index);
}

}  // namespace acl_double
