#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sporeling/core/call.h"

namespace sporeling {
namespace autograd {
class Tape;
}  // namespace autograd

struct KernelCall;

namespace detail {

/// Learns what a stretch of code depends on, whether or not a tape records it.
class Witness {
 public:
  virtual ~Witness() = default;
  /// The values of `x` are about to go to a kernel, to another device or to the host.
  virtual void saw_read(const Tensor& x) = 0;
  virtual void before_kernel(const OpDef& op, const KernelCall& call, size_t overwritten) = 0;
  virtual void after_kernel(const KernelCall& call) = 0;
};

/// How the calling thread runs ops. A call goes to the interpreter of `autocast`, then down the
/// chain of `interpreters`, then to the `observer`, and then runs. Each may be absent.
struct Mode {
  /// Null while nothing is being recorded.
  autograd::Tape* tape = nullptr;
  const Link* interpreters = nullptr;
  /// Sees only the calls that reach a kernel, and hands them on with `run_kernel`.
  Interpreter* observer = nullptr;
  Witness* witness = nullptr;
  Placement* placement = nullptr;
  /// The dtype that floating inputs are cast to as ops consume them.
  std::optional<DType> autocast = std::nullopt;
  /// Whether `autocast` is for products alone, while ops that need the range take float32.
  bool selective = false;
  /// Whether this is inside a call that MindSpore would have compiled.
  bool in_graph = false;
  bool in_kernel = false;
  /// Inside a piece of a `parallel_for`.
  bool in_parallel = false;
};

/// The calling thread's.
[[gnu::const]] Mode& mode() noexcept;

/// Gives a variable, usually a member of `mode()`, another value until the end of the scope.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, std::type_identity_t<T> value)
      : variable_(variable), previous_(std::exchange(variable, value)) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { variable_ = previous_; }

 private:
  T& variable_;
  T previous_;
};

/// Puts an interpreter at the head of the thread's chain until the end of the scope.
class Interpreting {
 public:
  explicit Interpreting(Interpreter& interpreter) : link_{interpreter, mode().interpreters} {}

 private:
  Link link_;
  Scoped<const Link*> head_{mode().interpreters, &link_};
};

/// Hides the chain until the end of the scope, from work that a call has already stood for.
class Uninterpreted {
  Scoped<const Link*> head_{mode().interpreters, nullptr};
};

/// If so, a shortcut that goes by addresses or strides must yield to calls.
inline bool is_interpreted() { return mode().interpreters != nullptr; }

/// How the runtime cooperates with a language that embeds it.
struct HostHooks {
  /// Runs a long kernel, during which other threads may use that language.
  void (*run_unlocked)(void (*work)(void*), void* argument);
  /// Throws if the user has asked to interrupt.
  void (*check_interrupt)();
  void (*warn)(const std::string& message);
  /// Waits for the kernels of other threads, and lets none start until it is called with false.
  void (*hold_kernels)(bool held);
};

extern constinit HostHooks host_hooks;

struct KernelsHeld {
  KernelsHeld() { host_hooks.hold_kernels(true); }
  KernelsHeld(const KernelsHeld&) = delete;
  KernelsHeld& operator=(const KernelsHeld&) = delete;
  ~KernelsHeld() { host_hooks.hold_kernels(false); }
};

inline void note_read(const Tensor& x) {
  if (mode().witness != nullptr) mode().witness->saw_read(x);
}

}  // namespace detail

/// Records nothing on this thread until the end of the scope.
class NoGrad {
  detail::Scoped<autograd::Tape*> tape_{detail::mode().tape, nullptr};
};

/// Casts floating inputs to `dtype` as ops consume them, until the end of the scope.
class Autocast {
 public:
  explicit Autocast(std::optional<DType> dtype) : dtype_(detail::mode().autocast, dtype) {}

 private:
  detail::Scoped<std::optional<DType>> dtype_;
  detail::Scoped<bool> selective_{detail::mode().selective, false};
};

}  // namespace sporeling
