#pragma once

#include "sporeling/sporeling.h"
#include "sporeling/testing.h"

// Holds a C++ layer to the case of the same name that references.py saved.
namespace sporeling::nn {

/// The tensors of a case whose names start with `group`, without that start.
inline TensorDict saved(const std::string& name, const std::string& group) {
  TensorDict found;
  for (const auto& [key, value] : load_safetensors(name + ".safetensors")) {
    if (key.starts_with(group + ".")) found[key.substr(group.size() + 1)] = value;
  }
  return found;
}

inline void check_parameters(const std::string& name, const Cell& cell) {
  for (const auto& [key, expected] : saved(name, "after")) {
    CAPTURE(key);
    CHECK_THAT(cell.state_dict().at(key), testing::AllClose(expected));
  }
}

/// A row of a table. By default the layer is called with the case's inputs.
struct Twin {
  template <class Layer, class Call>
  Twin(const char* case_name, Layer layer, Call run)
      : name(case_name), cell(new Layer(std::move(layer))) {
    call = [&layer = static_cast<const Layer&>(*cell), run](TensorSpan x) {
      return detail::tensors_in(run(layer, x));
    };
  }
  template <class Layer>
  Twin(const char* case_name, Layer layer) : name(case_name), cell(new Layer(std::move(layer))) {
    call = [&layer = static_cast<const Layer&>(*cell)](TensorSpan x) {
      return testing::detail::call_with(layer, x);
    };
  }

  /// The parameters' names, order and flags, the results, the gradients, and the statistics after.
  void check() const {
    CAPTURE(name);
    CHECK_THAT(*cell, testing::MatchesGoldenRun(name + ".golden", {.call = call}));
    cell->load_state_dict(saved(name, "before"));
    for (int64_t position = 0; const Parameter& parameter : cell->get_parameters()) {
      CHECK_THAT(tensor({position++, parameter.requires_grad()}),
                 testing::AllClose(saved(name, "listing").at(parameter.name())));
    }
    Tensors inputs;
    for (const auto& [key, input] : saved(name, "input")) inputs.push_back(input);
    const Tensors outputs = call(inputs);
    for (const auto& [position, expected] : saved(name, "output")) {
      REQUIRE(std::stoul(position) < outputs.size());
      CHECK_THAT(outputs[std::stoul(position)], testing::AllClose(expected));
    }
    check_parameters(name, *cell);
  }

  std::string name;
  std::shared_ptr<const Cell> cell;
  std::function<Tensors(TensorSpan)> call;
};

inline void check_twins(std::initializer_list<Twin> table) {
  for (const Twin& twin : table) twin.check();
}

}  // namespace sporeling::nn
