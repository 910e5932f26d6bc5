#include "sporeling/programs/mindir/value.h"

#include <cctype>

#include "sporeling/ops/copy.h"

namespace sporeling::mindir {

Sequence::Sequence(std::vector<Value> items, bool is_list) : is_list_(is_list) {
  for (const Value& item : items) {
    const auto* closure = item.get_if<Closure>();
    const Sequence* inner = closure != nullptr ? &closure->bound : item.get_if<Sequence>();
    if (inner != nullptr) depth_ = std::max(depth_, inner->depth_ + 1);
    count_ += inner != nullptr ? inner->count_ : 1;
  }
  // Freeing one recurses, and one that holds another many times is walked that many times.
  if (depth_ > 64 || count_ > size_t{1} << 24) {
    throw ValueError("A tuple may nest 64 deep and hold 2**24 values, but got more.");
  }
  items_ = std::make_shared<const std::vector<Value>>(std::move(items));
}

void Value::reject(std::string_view wanted) const {
  static constexpr std::array kKinds = {"None",    "a tensor",   "a number",   "a string",
                                        "a dtype", "a sequence", "a function", "a monad"};
  throw TypeError(join_text("An argument must be ", wanted, ", but got ", kKinds[index()], "."));
}

const Tensor& Value::tensor() const {
  if (get_if<Tensor>() == nullptr) reject("a tensor");
  return *get_if<Tensor>();
}

Tensor Value::operand() const {
  return get_if<Scalar>() != nullptr ? Tensor::literal(*get_if<Scalar>()) : tensor();
}

Tensors Value::tensors() const {
  Tensors result;
  for (const Value& item : items()) result.push_back(item.tensor());
  return result;
}

const std::vector<Value>& Value::items() const {
  if (get_if<Sequence>() == nullptr) reject("a sequence");
  return get_if<Sequence>()->items();
}

Scalar Value::number() const {
  if (const auto* x = get_if<Tensor>()) return item(*x);
  if (get_if<Scalar>() == nullptr) reject("a number");
  return *get_if<Scalar>();
}

int64_t Value::integer() const {
  const Scalar value = number();
  if (is_floating(value.dtype())) reject("an integer");
  return value.as<int64_t>();
}

Dims Value::dims() const {
  Dims result;
  if (const auto* sequence = get_if<Sequence>()) {
    for (const Value& item : sequence->items()) result.push_back(item.integer());
  } else if (const auto* x = get_if<Tensor>()) {
    if (!is_integer(x->dtype()) || x->numel() > 1 << 24) reject("a list of integers");
    result.resize(x->numel());
    to_host(cast(*x, DType::Int64), result.data());
  } else if (!is_none()) {
    result.push_back(integer());
  }
  return result;
}

DType Value::dtype() const {
  using enum DType;
  static constexpr auto kNumbers = std::to_array<std::pair<int64_t, DType>>({{30, Bool},
                                                                             {32, Int8},
                                                                             {33, Int16},
                                                                             {34, Int32},
                                                                             {35, Int64},
                                                                             {37, UInt8},
                                                                             {38, UInt16},
                                                                             {39, UInt32},
                                                                             {40, UInt64},
                                                                             {42, Float16},
                                                                             {43, Float32},
                                                                             {44, Float64},
                                                                             {45, BFloat16},
                                                                             {51, Complex64},
                                                                             {52, Complex128}});
  if (const auto* given = get_if<DType>()) return *given;
  for (const auto& [number, dtype] : kNumbers) {
    if (number == integer()) return dtype;
  }
  throw TypeError(join_text("There is no dtype with the number ", integer(), "."));
}

size_t Value::choice(std::initializer_list<std::string_view> names) const {
  const auto* text = get_if<std::string>();
  const auto is_named = [&](std::string_view name) {
    return std::ranges::equal(*text, name, {}, [](unsigned char c) { return std::tolower(c); });
  };
  const auto position = static_cast<size_t>(
      text != nullptr ? std::ranges::find_if(names, is_named) - names.begin() : integer());
  if (position >= names.size()) {
    throw ValueError(join_text("A setting must be one of ", names.size(), " choices such as '",
                               *names.begin(), "', but got another."));
  }
  return position;
}

Sequence as_sequence(TensorSpan tensors) { return Sequence({tensors.begin(), tensors.end()}); }

Sequence as_sequence(const Dims& numbers) {
  std::vector<Value> items;
  for (const int64_t number : numbers) items.emplace_back(Scalar(number));
  return Sequence(std::move(items));
}

}  // namespace sporeling::mindir
