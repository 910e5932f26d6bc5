// The two-phase protocol. ACLNN(Name, parameters) { checks; return kernel; } defines both
// aclnnNameGetWorkspaceSize and aclnnName, with C parameter types that follow from the list.
#pragma once

#include <initializer_list>
#include <type_traits>

#include "core/checks.h"
#include "core/machine.h"
#include "core/view.h"

namespace acl_double {

template <Operand::Role kRole, bool kOptional>
struct Tensor : View {};
struct Flags {
  Dims values;
};

using In = const Tensor<Operand::Role::kRead, false>&;
using OptionalIn = const Tensor<Operand::Role::kRead, true>&;
using Out = const Tensor<Operand::Role::kWrite, false>&;
using OptionalOut = const Tensor<Operand::Role::kWrite, true>&;
using InOut = const Tensor<Operand::Role::kUpdate, false>&;
using OptionalInOut = const Tensor<Operand::Role::kUpdate, true>&;
using Value = const Scalar&;
using Ints = const Dims&;
// An optional array for which the double has no use, so that it must be NULL.
struct NoInts {};
using Bools = const Flags&;
using Tensors = const std::vector<View>&;

// The outputs of a backward operator; those that its mask leaves out are absent.
struct Gradients {
  Gradients(Bools mask, const View& input_out, const View& weight_out, const View& bias_out);

  View input;
  View weight;
  View bias;
};

View bind_tensor(Executor& executor, Handle handle, Operand::Role role, bool optional);
std::vector<View> bind_tensors(Executor& executor, Handle handle);
const Descriptor& bind(Executor& executor, Handle handle, Descriptor::Kind kind);
int plan(const char* name, uint64_t* workspace_size, Handle* handle,
         FunctionRef<Kernel(Executor&)> planner);
int launch(const char* name, void* workspace, uint64_t size, Handle executor, Handle stream);
bool declare_operator(const char* name, std::initializer_list<const char*> parameters) noexcept;
bool is_missing(const char* name);

template <class T>
consteval const char* plain_code() {
  if (std::is_same_v<T, DType>) return "DT";
  if (std::is_same_v<T, int8_t>) return "i8";
  if (std::is_same_v<T, int>) return "int";
  if (std::is_same_v<T, int64_t>) return "i64";
  if (std::is_same_v<T, uint64_t>) return "u64";
  if (std::is_same_v<T, float>) return "f32";
  if (std::is_same_v<T, double>) return "f64";
  return std::is_same_v<T, bool> ? "bool" : "char*";
}

// How a parameter arrives from C, and its code in aclDoubleSignature.
template <class T>
struct Parameter {
  using C = T;
  static constexpr const char* kCode = plain_code<T>();
  static T from(Executor& /*executor*/, T value) { return value; }
};

template <Operand::Role kRole, bool kOptional>
struct Parameter<const Tensor<kRole, kOptional>&> {
  using C = Handle;
  static constexpr const char* kCode = kRole == Operand::Role::kRead ? "T" : "O";
  static Tensor<kRole, kOptional> from(Executor& executor, Handle handle) {
    return {bind_tensor(executor, handle, kRole, kOptional)};
  }
};

template <>
struct Parameter<Value> {
  using C = Handle;
  static constexpr const char* kCode = "S";
  static Value from(Executor& executor, Handle handle) {
    return bind(executor, handle, Descriptor::Kind::kScalar).scalar;
  }
};

template <>
struct Parameter<Ints> {
  using C = Handle;
  static constexpr const char* kCode = "IA";
  static Ints from(Executor& executor, Handle handle) {
    return bind(executor, handle, Descriptor::Kind::kIntArray).values;
  }
};

template <>
struct Parameter<NoInts> {
  using C = Handle;
  static constexpr const char* kCode = "IA";
  static NoInts from(Executor& /*executor*/, Handle handle) {
    expect(handle == nullptr, "the double does not simulate this array");
    return {};
  }
};

template <>
struct Parameter<Bools> {
  using C = Handle;
  static constexpr const char* kCode = "BA";
  static Flags from(Executor& executor, Handle handle) {
    return {bind(executor, handle, Descriptor::Kind::kBoolArray).values};
  }
};

template <>
struct Parameter<Tensors> {
  using C = Handle;
  static constexpr const char* kCode = "TL";
  static std::vector<View> from(Executor& executor, Handle handle) {
    return bind_tensors(executor, handle);
  }
};

// Kept out of line so that operators with one parameter list share one copy.
template <class... P>
[[gnu::noinline]] int plan_with(const char* name, Kernel (*planner)(P...), uint64_t* size,
                                Handle* handle, typename Parameter<P>::C... arguments) {
  return plan(name, size, handle, [&](Executor& executor) {
    return planner(Parameter<P>::from(executor, arguments)...);
  });
}

template <const char* kName, auto kPlanner>
struct Entry;

template <const char* kName, class... P, Kernel (*kPlanner)(P...)>
struct Entry<kName, kPlanner> {
  static int first(typename Parameter<P>::C... arguments, uint64_t* size, Handle* executor) {
    return plan_with<P...>(kName, kPlanner, size, executor, arguments...);
  }
  static int second(void* workspace, uint64_t size, Handle executor, Handle stream) {
    return launch(kName, workspace, size, executor, stream);
  }
  static bool declare() noexcept { return declare_operator(kName, {Parameter<P>::kCode...}); }
};

}  // namespace acl_double

// The symbols are indirect functions: dlsym runs the resolver, which can make an operator missing.
#define ACLNN_EXPORT(symbol, name, function)                                             \
  extern "C" auto* resolve_##symbol() { return is_missing(name) ? nullptr : &function; } \
  extern "C" [[gnu::ifunc("resolve_" #symbol)]] decltype(function) symbol

#define ACLNN(Name, ...)                                                        \
  static Kernel plan##Name(__VA_ARGS__);                                        \
  constexpr char kName##Name[] = "aclnn" #Name;                                 \
  using Entry##Name = Entry<kName##Name, plan##Name>;                           \
  [[maybe_unused]] const bool kDeclared##Name = Entry##Name::declare();         \
  ACLNN_EXPORT(aclnn##Name##GetWorkspaceSize, kName##Name, Entry##Name::first); \
  ACLNN_EXPORT(aclnn##Name, kName##Name, Entry##Name::second);                  \
  static Kernel plan##Name(__VA_ARGS__)
