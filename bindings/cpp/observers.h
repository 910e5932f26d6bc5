#pragma once

#include <iosfwd>
#include <map>

#include "sporeling/autograd/tape_observer.h"

// Tools that see the ops of their thread for as long as they live. They nest.
namespace sporeling {
namespace detail {

/// Takes the thread's observer's place, and hands everything on to it.
class Observing : public autograd::TapeObserver {
 public:
  Observing() = default;
  Observing(const Observing&) = delete;
  Observing& operator=(const Observing&) = delete;
  ~Observing() override { stop(); }

 protected:
  /// Observers may stop in any order.
  void stop();
  Tensors interpret(const Call& call) override;
  void after_record(const autograd::Tape& tape, autograd::Node& node) override;

 private:
  Interpreter* outer_ = std::exchange(mode().observer, this);
};

}  // namespace detail

/// Times each op until `stop`, and waits for the device after each.
class Profiler final : private detail::Observing {
 public:
  struct Row {
    std::string op;
    int64_t calls = 0;
    double seconds = 0;
    double longest = 0;
    int64_t output_bytes = 0;
  };

  using Observing::stop;
  /// A row per op, slowest first.
  std::vector<Row> summary() const;

 private:
  Tensors interpret(const detail::Call& call) override;

  std::map<std::string_view, Row> rows_;
};

/// The summary as a table.
std::ostream& operator<<(std::ostream& out, const Profiler& profiler);

struct AnomalyError : Error {
  using Error::Error;
};

/// The first op or gradient that makes a NaN or an infinity throws AnomalyError, which names the op
/// and the path of the Cell that called it. An infinity that is only passed on, as in a mask, does
/// not.
class DetectAnomaly final : private detail::Observing {
  Tensors interpret(const detail::Call& call) override;
  void after_record(const autograd::Tape& tape, autograd::Node& node) override;
};

}  // namespace sporeling
