#include "sporeling/observers.h"

#include <chrono>
#include <cmath>
#include <cstdio>
#include <ostream>

#include "sporeling/nn/cell.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/reduce.h"

namespace sporeling {
namespace {

enum class Health : uint8_t { Finite, Infinity, Nan };

/// The ops of a gradient rule count as that rule.
thread_local bool in_rule = false;  // NOLINT(*-avoid-non-const-global-*)

Health worst_of(TensorSpan tensors) {
  const detail::Scoped<detail::Mode> unseen(detail::mode(), {});
  Health worst = Health::Finite;
  for (const Tensor& x : tensors) {
    if (!x.defined() || x.numel() == 0 || !is_floating(part_type(x.dtype()))) continue;
    const Tensor parts = is_complex(x.dtype()) ? view_as_real(x.alias()) : x;
    const Scalar extreme = parts.is_literal() ? parts.literal_value() : item(amax(abs(parts)));
    if (std::isnan(extreme.as<double>())) return Health::Nan;
    if (std::isinf(extreme.as<double>())) worst = Health::Infinity;
  }
  return worst;
}

std::string place() {
  const nn::Cell* cell = detail::running_cell();
  return cell == nullptr || cell->path().empty() ? "" : join_text(" in '", cell->path(), "'");
}

void check(const std::string& what, Health received, TensorSpan made) {
  const Health found = worst_of(made);
  if (received < found) {
    throw AnomalyError(what + (found == Health::Nan ? " made a NaN." : " made an infinity."));
  }
  if (found == Health::Nan) throw AnomalyError(what + " was given a NaN.");
}

TensorSpan written_by(const detail::Call& call) {
  return call.inputs.first(call.op.overwritten_count(call.attributes));
}

}  // namespace

void detail::Observing::stop() {
  Interpreter** link = &mode().observer;
  while (*link != this) {
    auto* inner = dynamic_cast<Observing*>(*link);
    if (inner == nullptr) return;
    link = &inner->outer_;
  }
  *link = outer_;
}

Tensors detail::Observing::interpret(const Call& call) {
  return outer_ != nullptr ? outer_->interpret(call) : run_kernel(call);
}

void detail::Observing::after_record(const autograd::Tape& tape, autograd::Node& node) {
  if (auto* outer = dynamic_cast<TapeObserver*>(outer_)) outer->after_record(tape, node);
}

Tensors Profiler::interpret(const detail::Call& call) {
  const auto start = std::chrono::steady_clock::now();
  Tensors outputs = Observing::interpret(call);
  Row& row = rows_[call.op.name];
  for (const Tensor& x : outputs.empty() ? written_by(call) : TensorSpan(outputs)) {
    if (!x.defined()) continue;
    x.device().synchronize();
    row.output_bytes += x.nbytes();
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  ++row.calls;
  row.seconds += taken.count();
  row.longest = std::max(row.longest, taken.count());
  return outputs;
}

std::vector<Profiler::Row> Profiler::summary() const {
  std::vector<Row> rows;
  for (const auto& [op, row] : rows_) rows.emplace_back(row).op = op;
  std::ranges::sort(rows, std::greater(), &Row::seconds);
  return rows;
}

std::ostream& operator<<(std::ostream& out, const Profiler& profiler) {
  out << "Op                        Calls    Total ms  Longest ms  Written MB\n";
  for (const Profiler::Row& row : profiler.summary()) {
    std::array<char, 128> line{};
    std::snprintf(line.data(), line.size(), "%-22s %8ld %11.3f %11.3f %11.3f\n", row.op.c_str(),
                  row.calls, row.seconds * 1e3, row.longest * 1e3,
                  static_cast<double>(row.output_bytes) / 1e6);
    out << line.data();
  }
  return out;
}

Tensors DetectAnomaly::interpret(const detail::Call& call) {
  if (in_rule) return Observing::interpret(call);
  const TensorSpan written = written_by(call);
  // Beforehand, since the result may take an input's memory.
  const Health received = worst_of(call.inputs.subspan(written.size()));
  Tensors outputs = Observing::interpret(call);
  check(join_text("'", call.op.name, "'", place()), received,
        written.empty() ? TensorSpan(outputs) : written);
  return outputs;
}

void DetectAnomaly::after_record(const autograd::Tape& tape, autograd::Node& node) {
  Observing::after_record(tape, node);
  std::string what = join_text("In the backward pass, the gradient of '", node.name, "'", place());
  node.rule = [rule = std::move(node.rule), what = std::move(what)](Backward& pass) {
    Health received = Health::Finite;
    for (size_t i = 0; i < pass.output_count(); ++i) {
      if (pass.is_reached(i)) received = std::max(received, worst_of({&pass.grad(i), 1}));
    }
    const detail::Scoped<bool> inside(in_rule, true);
    Tensors leaving = rule(pass);
    for (size_t i = 0; i < leaving.size(); ++i) {
      if (pass.needs(i)) check(what, received, {&leaving[i], 1});
    }
    return leaving;
  };
}

}  // namespace sporeling
