#pragma once

#include "sporeling/programs/program.h"

// What the passes over a Program and its runners all need to know.
namespace sporeling {

inline std::span<const size_t> targets_of(const Program::Step& step) {
  return {step.inputs.data(), step.op->overwritten_count(step.attributes.get())};
}

/// How memory is used. A value and its views are one memory, which has the number of the first.
class Usage {
 public:
  explicit Usage(const Program& program);

  size_t owner(size_t number) const { return owners_[number]; }
  bool is_written(size_t number) const { return written_[owner(number)]; }
  bool is_output(size_t number) const { return output_[owner(number)]; }
  /// Whether it is there before a run.
  bool is_older(size_t number) const { return older_[owner(number)]; }

  /// How often each value is an input of a step, or an output of the Program.
  std::vector<size_t> reads;

 private:
  std::vector<size_t> owners_;
  std::vector<bool> written_;
  std::vector<bool> output_;
  std::vector<bool> older_;
};

/// The output of a step that needs no call, given its first input. Otherwise it is undefined.
/// `tape` is that of the query around the run.
Tensor handed_on(const Program::Step& step, const Tensor& x, const autograd::Tape* tape);

}  // namespace sporeling
