#pragma once

#include <array>
#include <mutex>

#include "sporeling/core/tensor.h"
#include "sporeling/devices/ascend/acl.h"

namespace sporeling::ascend {

class Card;

/// A host value, converted to `dtype`.
struct Number {
  Scalar value;
  DType dtype;
};

// With Number, DType and plain C types, these spell the parameters of an operator. An undefined
// tensor is passed as null, and a 0-d one as a vector, since some operators have no rank 0.
using In = Tensor;
using Ins = TensorSpan;
using Ints = Dims;
using Flags = std::array<bool, 3>;
/// Contiguous and apart from the inputs, unless the operator works in place.
struct Out {};
/// An optional array that is always left out.
struct NoInts {};

/// What a kernel passes for a parameter. Nothing converts: a C type must be the very same.
template <class Parameter>
using Argument = std::conditional_t<std::same_as<Parameter, Out>, Tensor, Parameter>;

/// One call of an operator. It owns the descriptors, which must outlive both phases.
class Launch {
 public:
  using Run = acl::Function<acl::Status(void*, uint64_t, acl::Executor*, acl::Stream)>;

  Launch() = default;
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch();

  acl::Tensor* describe(const Tensor& x);
  acl::TensorList* describe(Ins tensors);
  acl::Scalar* describe(const Number& number);
  acl::IntArray* describe(const Ints& values);
  acl::BoolArray* describe(const Flags& values);
  static acl::IntArray* describe(NoInts /*none*/) { return nullptr; }
  static acl::DataType describe(DType dtype);
  template <class T>
    requires std::is_arithmetic_v<T> || std::is_pointer_v<T>
  static T describe(T value) {
    return value;
  }

  /// Takes the card that the tensors among the arguments are on.
  void enter(const Tensor& x);
  void enter(const auto& /*other*/) {}

  /// The second phase: provides the workspace and queues the work.
  void queue(const Run& run, uint64_t workspace_bytes, acl::Executor* executor);

 private:
  struct Descriptor {
    void* handle;
    void (*destroy)(void*);
  };

  template <auto& destroy, class T>
  T* own(T* handle);

  Card* card_ = nullptr;
  std::unique_lock<std::recursive_mutex> lock_;
  SmallVector<Descriptor, 12> descriptors_;
};

/// An aclnn operator, by the parameters of its first phase without the last two.
template <class... Parameters>
class Operator {
 public:
  constexpr explicit Operator(const char* name) : plan_(name, "GetWorkspaceSize"), run_(name) {}

  /// Whether the installed CANN has it.
  bool exists() const { return run_.exists(); }

  void operator()(const auto&... arguments) const { call(false, arguments...); }
  /// False if the first phase refuses the call, which has then done nothing.
  [[nodiscard]] bool attempt(const auto&... arguments) const { return call(true, arguments...); }

 private:
  template <class... Arguments>
    requires(std::same_as<Arguments, Argument<Parameters>> && ...)
  bool call(bool may_be_refused, const Arguments&... arguments) const {
    // Both phases must exist before the first makes an executor that only the second can free.
    run_.address();
    Launch launch;
    (launch.enter(arguments), ...);
    uint64_t workspace_bytes = 0;
    acl::Executor* executor = nullptr;
    const acl::Status status = plan_(launch.describe(arguments)..., &workspace_bytes, &executor);
    if (may_be_refused && acl::is_refusal(status)) {
      acl::take_message();
      return false;
    }
    acl::check(plan_, status);
    launch.queue(run_, workspace_bytes, executor);
    return true;
  }

  template <class Parameter>
  using InC = decltype(std::declval<Launch>().describe(std::declval<Argument<Parameter>>()));

  acl::Function<acl::Status(InC<Parameters>..., uint64_t*, acl::Executor**)> plan_;
  Launch::Run run_;
};

}  // namespace sporeling::ascend
