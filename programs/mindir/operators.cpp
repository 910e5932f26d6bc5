#include "sporeling/programs/mindir/operators.h"

namespace sporeling::mindir {

const Value& Arguments::operator[](size_t position) const {
  if (position >= inputs.size()) {
    throw ValueError(
        join_text("It needs over ", position, " inputs, but got ", inputs.size(), "."));
  }
  return inputs[position];
}

Value Arguments::get(size_t position, std::string_view name, const Value& absent) const {
  if (position < inputs.size()) return inputs[position].is_none() ? absent : inputs[position];
  const auto found = attributes.find(name);
  return found != attributes.end() ? found->second : absent;
}

void Operators::add(std::string_view names, const Native& run) {
  for (size_t end = 0; end != std::string_view::npos; names.remove_prefix(end + 1)) {
    end = names.find(' ');
    by_name[std::string(names.substr(0, end))] = run;
  }
}

const Native* find_operator(std::string_view name) {
  static const Operators* const kAll = [] {
    auto* operators = new Operators;
    for (const auto add : {add_values, add_arrays, add_layers}) add(*operators);
    return operators;
  }();
  const auto found = kAll->by_name.find(name);
  return found != kAll->by_name.end() ? &found->second : nullptr;
}

}  // namespace sporeling::mindir
