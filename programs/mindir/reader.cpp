// Turns the messages of a file into a Model, and resolves every name on the way.

#include <set>
#include <unordered_map>

#include "sporeling/programs/mindir/contents.h"
#include "sporeling/programs/mindir/operators.h"
#include "sporeling/programs/replay/cache.h"

namespace sporeling::mindir {
namespace {

constexpr std::string_view kReference = "REF::";

using Numbers = std::unordered_map<std::string_view, int32_t>;
using Messages = std::span<const wire_Attribute* const>;

std::string visible_name(std::string_view name) {
  return std::string(name.substr(name.find(':') + 1));
}

void define(Numbers& numbers, std::string_view name, int32_t number) {
  if (!numbers.emplace(name, number).second) refuse("the name '", name, "' is defined twice");
}

/// A node's attribute named "shape" tells the type of its result.
bool is_result_type(const wire_Attribute* attribute) {
  return text_of(wire_Attribute_name(attribute)) == "shape" ||
         text_of(wire_Attribute_ref_attr_name(attribute)).starts_with("shape:");
}

std::vector<Shape> result_shapes(Messages attributes) {
  std::vector<Shape> shapes;
  for (const auto* attribute : attributes) {
    // A Python number's type, 39, has a tensor too.
    if (!is_result_type(attribute) || wire_Attribute_type(attribute) == 39) continue;
    for (const auto* tensor : each(attribute, wire_Attribute_tensors)) {
      const auto dims = each(tensor, wire_Tensor_dims);
      shapes.emplace_back(dims.begin(), dims.end());
    }
  }
  return shapes;
}

void note_last_reads(Graph& graph) {
  std::vector<bool> is_read(graph.inputs.size() + graph.nodes.size());
  if (graph.output >= 0) is_read[graph.output] = true;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    for (const int32_t number : graph.nodes[i].inputs) {
      if (number < 0 || is_read[number]) continue;
      is_read[number] = true;
      graph.nodes[i].last_read.push_back(number);
    }
  }
}

class Reader {
 public:
  Reader(const std::string& path, const Provider& provider, Model& model)
      : contents_(path), provider_(provider), model_(model) {}

  void read() {
    const wire_Model* file = contents_.model();
    std::vector<const wire_Graph*> graphs = {wire_Model_graph(file)};
    std::ranges::copy(each(file, wire_Model_functions), std::back_inserter(graphs));
    const auto weights = each(graphs[0], wire_Graph_parameter);
    for (const auto* weight : weights) {
      const std::string_view name = text_of(wire_Tensor_name(weight));
      define(globals_, name, ~static_cast<int32_t>(model_.parameter_names.size()));
      model_.parameter_names.push_back(visible_name(name));
    }
    monad_ = add_constant(Monad());
    for (size_t i = 0; i < graphs.size(); ++i) {
      define(globals_, text_of(wire_Graph_name(graphs[i])), add_constant(Closure{i, Sequence({})}));
    }
    for (const auto* primitive : each(file, wire_Model_primitives)) {
      primitives_[text_of(wire_Primitive_name(primitive))].first = primitive;
    }

    for (const auto* graph : graphs) read_graph(graph);
    if (!unknown_.empty()) {
      std::string names;
      for (const std::string& name : unknown_) names += (names.empty() ? "'" : ", '") + name + "'";
      refuse("it has operators that are not provided", provider_ ? "" : " in C++", ": ", names);
    }
    if (model_.has_writes) copy_at_loads();
    // Last, so that a file that is refused has cost little.
    for (const auto* weight : weights) model_.parameters.push_back(contents_.tensor(weight));
  }

 private:
  /// A load gives a parameter's value of the moment, which a later write must not change.
  void copy_at_loads() {
    const Operator copy = bind("TensorMove", {});
    for (Graph& graph : model_.graphs) {
      for (Node& node : graph.nodes) {
        if (node.name == "Load") node.run = copy;
      }
    }
  }

  int32_t add_constant(Value value) {
    model_.constants.push_back(std::move(value));
    return ~static_cast<int32_t>(model_.parameter_names.size() + model_.constants.size() - 1);
  }

  int32_t number_of(std::string_view name) const {
    for (const Numbers* numbers : {&locals_, &globals_}) {
      if (const auto found = numbers->find(name); found != numbers->end()) return found->second;
    }
    refuse("the name '", name, "' is used where it is not defined");
  }

  void read_graph(const wire_Graph* message) {
    Graph& graph = model_.graphs.emplace_back();
    graph.name = text_of(wire_Graph_name(message));
    locals_.clear();
    for (const auto* input : each(message, wire_Graph_input)) {
      const std::string_view name = text_of(wire_ValueInfo_name(input));
      const bool is_monad = text_of(wire_ValueInfo_denotation(input)).ends_with("MonadType");
      define(locals_, name, is_monad ? monad_ : static_cast<int32_t>(graph.inputs.size()));
      graph.inputs.push_back(visible_name(name));
    }
    for (const auto* node : each(message, wire_Graph_node)) read_node(node, graph);

    Node tuple{.kind = Node::Kind::Operator, .name = "MakeTuple"};
    for (const auto* output : each(message, wire_Graph_output)) {
      tuple.inputs.push_back(number_of(text_of(wire_ValueInfo_name(output))));
    }
    if (tuple.inputs.empty()) refuse("the graph '", graph.name, "' has no output");
    tuple.run = bind(tuple.name, {});
    graph.output = tuple.inputs.size() == 1 ? tuple.inputs[0] : append(std::move(tuple), graph);
    note_last_reads(graph);
  }

  void read_node(const wire_Node* message, Graph& graph) {
    const auto outputs = each(message, wire_Node_output);
    const std::string_view op_type = text_of(wire_Node_op_type(message));
    const Messages attributes = each(message, wire_Node_attribute);
    if (outputs.size() != 1) refuse("a node must have one output, but got ", outputs.size());
    const std::string_view output = text_of(outputs[0]);
    if (op_type == "Constant") {
      if (attributes.empty()) refuse("the constant '", output, "' has no value");
      const Value value = contents_.value(attributes[0]);
      return define(globals_, output,
                    value.get_if<Monad>() != nullptr ? monad_ : add_constant(value));
    }

    Node node{.kind = Node::Kind::Operator, .shapes = result_shapes(attributes)};
    const bool refers = op_type.starts_with(kReference);
    const std::string_view target = op_type.substr(refers ? kReference.size() : 0);
    const auto primitive = refers ? primitives_.find(target) : primitives_.end();
    node.name = primitive != primitives_.end()
                    ? text_of(wire_Primitive_op_type(primitive->second.first))
                    : target;
    if (refers && primitive == primitives_.end()) {
      node.kind = Node::Kind::Call;
      node.inputs.push_back(number_of(target));
    }
    for (const auto name : each(message, wire_Node_input)) {
      node.inputs.push_back(number_of(text_of(name)));
    }

    if (node.kind == Node::Kind::Operator) {
      // These only order other nodes. Without them, the call that repeats a loop comes last.
      if (node.name == "UpdateState") return define(locals_, output, monad_);
      if (node.name == "Depend" && !node.inputs.empty()) {
        return define(locals_, output, node.inputs[0]);
      }
      if (!keeps_monads(node.name) && std::erase(node.inputs, monad_) > 0) {
        model_.has_writes |= node.name != "Load" && node.name != "Embedding";
      }
      model_.has_writes |= node.name.starts_with("Assign") || node.name.starts_with("Inplace");
      if (!refers) {
        node.run = bind(node.name, attributes);
      } else if (auto& [entry, bound] = primitive->second; bound) {
        node.run = bound;
      } else {
        node.run = bound = bind(node.name, each(entry, wire_Primitive_attribute), true);
      }
    }
    define(locals_, output, append(std::move(node), graph));
  }

  static bool keeps_monads(std::string_view op) { return op == "Partial" || op == "MakeTuple"; }

  static int32_t append(Node node, Graph& graph) {
    graph.nodes.push_back(std::move(node));
    return static_cast<int32_t>(graph.inputs.size() + graph.nodes.size() - 1);
  }

  Operator bind(const std::string& name, Messages messages, bool of_primitive = false) {
    auto attributes = std::make_shared<Attributes>();
    for (const auto* message : messages) {
      const std::string key(text_of(wire_Attribute_name(message)));
      const bool is_setting = of_primitive || !is_result_type(message) ||
                              text_of(wire_Attribute_ref_attr_name(message)).starts_with("scalar:");
      if (is_setting && Contents::is_value(message))
        attributes->emplace(key, contents_.value(message));
    }
    if (name.find(':') != std::string::npos) refuse("the reference to an operator is damaged");
    const Native* native = find_operator(name);
    if (native == nullptr) {
      Operator provided = provider_ ? provider_(name, *attributes) : Operator();
      if (!provided) unknown_.insert(name);
      return provided ? provided : [](auto /*inputs*/) { return Value(); };
    }
    return [native, name, attributes, provider = provider_](std::span<const Value> inputs) {
      try {
        return (*native)({inputs, *attributes});
      } catch (const RareForm&) {
        const Operator provided = provider ? provider(name, *attributes) : Operator();
        if (!provided) throw;
        return provided(inputs);
      }
    };
  }

  Contents contents_;
  const Provider& provider_;
  Model& model_;
  Numbers globals_;
  Numbers locals_;
  int32_t monad_ = 0;
  std::unordered_map<std::string_view, std::pair<const wire_Primitive*, Operator>> primitives_;
  std::set<std::string> unknown_;
};

}  // namespace

Model::Model(const std::string& path, const Provider& provider)
    : replays_(std::make_shared<replay::Cache>()) {
  try {
    Reader(path, provider, *this).read();
  } catch (const ValueError& error) {
    throw ValueError(
        join_text("For 'load', the model '", path, "' cannot be used: ", error.what()));
  }
}

}  // namespace sporeling::mindir
