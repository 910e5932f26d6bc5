#include "sporeling/autograd/query.h"

#include <numeric>

#include "sporeling/autograd/algebra.h"

namespace sporeling::autograd {
namespace {

constinit thread_local bool answering = false;

}  // namespace

bool Query::is_answering() { return answering; }

Query::Query()
    : tape_(outer_ != nullptr ? outer_->shared_from_this() : std::make_shared<Tape>()),
      span_{.begin = tape_->nodes.size(),
            .end = 0,
            .first_variable = static_cast<Variable>(tape_->variables.size()),
            .end_variable = 0} {
  ++tape_->open_queries;
  detail::mode().tape = tape_.get();
}

Tensor Query::add_argument(const Tensor& argument) {
  Tensor fresh = argument.alias();
  targets_.push_back(tape_->add_leaf(argument));
  tape_->mark(fresh, targets_.back());
  return fresh;
}

void Query::add_weight(const Tensor& weight) {
  Variable variable = tape_->variable_of(weight);
  if (variable < span_.first_variable) {
    variable = tape_->add_leaf(weight);
    watches_.push_back({weight, tape_->watch(weight, variable)});
  }
  targets_.push_back(variable);
}

void Query::finish(TensorSpan outputs) {
  for (const Tensor& output : outputs) outputs_.push_back(tape_->variable_of(output));
  stop();
}

void Query::stop() {
  if (!std::exchange(recording_, false)) return;
  span_.end = tape_->nodes.size();
  span_.end_variable = static_cast<Variable>(tape_->variables.size());
  for (const Watch& watch : watches_) tape_->watch(watch.weight, watch.previous);
  watches_.clear();
  --tape_->open_queries;
  detail::mode().tape = outer_;
}

bool Query::passes_on(const Backward& pass, Variable target) const {
  for (size_t i = span_.begin; i < span_.end && tape_->nodes[i].first_output <= target; ++i) {
    if (tape_->nodes[i].first_output == target) return pass.is_wanted(tape_->nodes[i].inputs[0]);
  }
  return false;
}

std::function<void(size_t)> Query::announcer(Backward& pass, std::span<const Variable> targets,
                                             const RowCollector& rows) const {
  if (!on_gradient) return {};
  std::unordered_map<Variable, size_t> unused;
  for (size_t place = 0; place < targets.size(); ++place) unused.emplace(targets[place], place);
  std::multimap<size_t, size_t> places_by_first_use;
  for (size_t i = span_.begin; i < span_.end; ++i) {
    const Node& node = tape_->nodes[i];
    for (const Variable variable : node.inputs) {
      if (const auto entry = unused.extract(variable))
        places_by_first_use.emplace(i, entry.mapped());
    }
  }
  return [this, &pass, targets, &rows, places = std::move(places_by_first_use)](size_t node) {
    for (auto [entry, end] = places.equal_range(node); entry != end; ++entry) {
      const Variable target = targets[entry->second];
      if (tape_->hooks.contains(target) || rows.tables.contains(target)) continue;
      pass.complete(target);
      if (const Tensor& total = pass.gradient_of(target); total.defined()) {
        on_gradient(entry->second, total);
      }
    }
  };
}

Tensors Query::gradients(TensorSpan seeds, std::span<const size_t> positions, bool keep_tape,
                         std::map<size_t, RowParts>* sparse) {
  if (recording_ || spent_) {
    fail<Error>("grad", "gradients come after the function has returned, and once only unless ",
                "the tape is kept");
  }
  if (seeds.size() > outputs_.size()) {
    fail<ValueError>("grad", "'sens' needs one gradient per output, but got ", seeds.size(),
                     " for ", outputs_.size(), " outputs");
  }
  spent_ = !keep_tape;
  const Autocast as_recorded(std::nullopt);
  const detail::Scoped<bool> in_backward(answering, true);
  std::vector<Variable> targets;
  for (const size_t position : positions) targets.push_back(targets_.at(position));

  Tensors results;
  {
    Backward pass(*tape_, span_, targets);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      pass.seed(outputs_[i], i < seeds.size() ? seeds[i] : Tensor());
    }
    const auto is_final = [&](Variable variable) {
      return sparse != nullptr && std::ranges::find(targets, variable) != targets.end() &&
             !passes_on(pass, variable);
    };
    RowCollector rows(std::cref(is_final));
    // The outer query will walk these nodes too.
    pass.run(keep_tape || outer_ != nullptr, announcer(pass, targets, rows));
    for (auto& [table, parts] : rows.tables) {
      Tensor& total = pass.gradient_of(table);
      const bool is_mixed = total.defined();
      if (is_mixed || tape_->hooks.contains(table)) {
        algebra::add_rows(total, tape_->variables[table], parts);
      }
      if (is_mixed) parts.clear();
    }
    for (const Variable target : targets) {
      const auto found = rows.tables.find(target);
      const bool has_rows = found != rows.tables.end() && !found->second.empty();
      if (has_rows) sparse->emplace(results.size(), found->second);
      const bool is_dense = !has_rows || pass.gradient_of(target).defined();
      results.push_back(is_dense ? pass.answer(target) : Tensor());
      if (!keep_tape) tape_->hooks.erase(target);
    }
  }
  for (Tensor& result : results) {
    if (result.defined() && !result.is_sole_owner()) result = algebra::copy(result);
  }
  return results;
}

Tensors Query::gradients(TensorSpan seeds, bool keep_tape) {
  std::vector<size_t> positions(targets_.size());
  std::iota(positions.begin(), positions.end(), 0);
  return gradients(seeds, positions, keep_tape);
}

std::vector<size_t> Query::used_targets() const {
  std::unordered_map<Variable, size_t> unused;
  for (size_t i = 0; i < targets_.size(); ++i) unused.emplace(targets_[i], i);
  std::vector<size_t> positions;
  const auto use = [&](Variable variable) {
    if (const auto entry = unused.extract(variable)) positions.push_back(entry.mapped());
  };
  for (size_t i = span_.begin; i < span_.end; ++i)
    std::ranges::for_each(tape_->nodes[i].inputs, use);
  std::ranges::for_each(outputs_, use);
  return positions;
}

Tensors attach_rule(std::string_view name, TensorSpan inputs, TensorSpan outputs, Rule rule,
                    const Reads& reads) {
  Tape* tape = detail::mode().tape;
  Node* node = tape != nullptr ? tape->begin(name, inputs, reads) : nullptr;
  if (node == nullptr) return {outputs.begin(), outputs.end()};
  Tensors results;
  for (const Tensor& output : outputs) {
    results.push_back(output.alias());
    // A write to an input that was handed back must reach that input's history, as its memory.
    const auto shares = [&](const Tensor& x) { return &x.storage() == &output.storage(); };
    if (std::ranges::any_of(inputs, shares)) results.back().impl()->base = output.root();
  }
  node->rule = std::move(rule);
  tape->finish(*node, results, results.size());
  return results;
}

}  // namespace sporeling::autograd
