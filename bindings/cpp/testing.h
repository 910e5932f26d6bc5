#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_templated.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>

#include "sporeling/core/shutdown.h"
#include "sporeling/ops/op.h"
#include "sporeling/printing.h"
#include "sporeling/testing/closeness.h"
#include "sporeling/testing/devices.h"
#include "sporeling/testing/golden.h"
#include "sporeling/testing/gradient_check.h"

template <std::derived_from<sporeling::Tensor> T>
struct Catch::StringMaker<T> {
  static std::string convert(const T& x) { return sporeling::testing::detail::brief_text(x); }
};

template <>
struct Catch::StringMaker<sporeling::testing::Difference> {
  static std::string convert(const sporeling::testing::Difference& found) { return to_text(found); }
};

template <std::derived_from<sporeling::nn::Cell> T>
  requires(!std::ranges::range<T>)
struct Catch::StringMaker<T> {
  static std::string convert(const T& /*net*/) { return "the model"; }
};

// Matchers and generators for Catch2.
namespace sporeling::testing {

/// `CHECK_THAT(y, AllClose(expected))`, where `expected` is a tensor or one number.
class AllClose : public Catch::Matchers::MatcherGenericBase {
 public:
  explicit AllClose(Operand expected, const Tolerance& tolerance = {})
      : expected_(std::move(expected)), tolerance_(tolerance) {}

  bool match(const Tensor& actual) const {
    mismatch_ = detail::describe_mismatch(actual, expected_, tolerance_);
    return mismatch_.empty();
  }
  std::string describe() const override {
    return "is close to\n" + detail::brief_text(expected_) +
           (mismatch_.empty() ? "" : "\n" + mismatch_);
  }

 private:
  Tensor expected_;
  Tolerance tolerance_;
  mutable std::string mismatch_;
};

/// `CHECK_THAT(fn, HasCorrectGradients({x, y}, {.order = 2}))`, where `fn(x, y)` gives a Tensor or
/// Tensors. A function of no inputs takes the options alone.
template <size_t N>
class HasCorrectGradients : public Catch::Matchers::MatcherGenericBase {
 public:
  // Only an array takes its size from braces.
  template <size_t Count>
  explicit HasCorrectGradients(const Tensor (&inputs)[Count], GradientCheck check = {})
      : inputs_(inputs, inputs + Count), check_(std::move(check)) {
    static_assert(Count == N);
  }
  explicit HasCorrectGradients(GradientCheck check) : check_(std::move(check)) {
    static_assert(N == 0);
  }

  template <class Fn>
  bool match(const Fn& fn) const {
    const auto spread = [&](TensorSpan inputs) {
      return [&]<size_t... I>(std::index_sequence<I...>) {
        return Tensors{fn(inputs[I]...)};
      }(std::make_index_sequence<N>());
    };
    faults_ = detail::describe_wrong_gradients(spread, inputs_, check_);
    return faults_.empty();
  }
  std::string describe() const override {
    return "has gradients that agree with finite differences" +
           (faults_.empty() ? "" : "\n" + faults_);
  }

 private:
  Tensors inputs_;
  GradientCheck check_;
  mutable std::string faults_;
};

template <size_t N>
HasCorrectGradients(const Tensor (&)[N], GradientCheck = {}) -> HasCorrectGradients<N>;
HasCorrectGradients(GradientCheck) -> HasCorrectGradients<0>;

/// `CHECK_THAT(net, MatchesGoldenRun("run.safetensors"))`. See `compare_golden_run`.
class MatchesGoldenRun : public Catch::Matchers::MatcherGenericBase {
 public:
  explicit MatchesGoldenRun(std::string path, GoldenOptions options = {})
      : path_(std::move(path)), options_(std::move(options)) {}

  template <class Net>
  bool match(Net&& net) const {
    found_ = compare_golden_run(net, path_, options_);
    return !found_;
  }
  std::string describe() const override {
    return "matches the golden run '" + path_ + "'" + (found_ ? "\n" + to_text(*found_) : "");
  }

 private:
  std::string path_;
  GoldenOptions options_;
  mutable std::optional<Difference> found_;
};

/// `const OnDevice scope(GENERATE(devices()));` runs the rest of a test on each available device.
inline auto devices() {
  std::vector<std::reference_wrapper<Device>> all;
  for (Device* device : detail::available_devices()) all.emplace_back(*device);
  return Catch::Generators::from_range(all);
}

namespace detail {
/// Catch2 owns `main`, so the tests' author has no place for this call.
struct ShutDownAtTheEnd : Catch::EventListenerBase {
  using EventListenerBase::EventListenerBase;
  void testRunEnded(const Catch::TestRunStats& /*stats*/) override { shut_down(); }
};
inline const Catch::ListenerRegistrar<ShutDownAtTheEnd> kShutDownAtTheEnd("Sporeling");
}  // namespace detail

}  // namespace sporeling::testing
