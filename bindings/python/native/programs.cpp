// Interpreters written in Python, traces and their Programs, and loaded models.

#include <set>

#include "casters.h"
#include "sporeling/programs/batching/batch.h"
#include "sporeling/programs/batching/rules.h"
#include "sporeling/programs/mindir/model.h"
#include "sporeling/programs/replay/patience.h"
#include "sporeling/programs/replay/replay.h"
#include "sporeling/programs/watch.h"

namespace sporeling::python {
namespace {

namespace py = pybind11;

template <class T>
py::object object_of(const T& value) {
  return py::reinterpret_steal<py::object>(to_python(value).release());
}

/// None for an op that does not show them.
py::object attributes_of(const detail::OpDef& op, const void* attributes) {
  struct Collector final : Visitor {
    Visitor& operator()(std::string_view name, Scalar x) override {
      return add(name, object_of(x));
    }
    Visitor& operator()(std::string_view name, const Dims& x) override {
      return add(name, object_of(x));
    }
    Visitor& operator()(std::string_view name, DType x) override { return add(name, object_of(x)); }
    Visitor& operator()(std::string_view name, std::string_view x) override {
      return add(name, object_of(x));
    }
    Visitor& add(std::string_view name, const py::object& value) {
      found[object_of(name)] = value;
      return *this;
    }
    py::dict found;
  } collector;
  if (op.visit == nullptr) return py::none();
  op.visit(attributes, collector);
  return collector.found;
}

/// A call that Python may keep.
struct OwnedCall {
  const detail::OpDef& op;
  std::shared_ptr<const void> attributes;
  Tensors inputs;
};

class PythonInterpreter final : public detail::Interpreter {
 public:
  using Names = std::set<std::string, std::less<>>;
  PythonInterpreter(py::handle function, std::optional<Names> whole)
      : function_(function), whole_(std::move(whole)) {}

  bool takes_whole(std::string_view op) const override { return !whole_ || whole_->contains(op); }
  Tensors interpret(const detail::Call& given) override {
    const py::object owned = py::cast(OwnedCall{given.op,
                                                given.op.copy_attributes(given.attributes),
                                                {given.inputs.begin(), given.inputs.end()}});
    const Argument result{"interpreter", "the result"};
    const Object found = as_tuple(call(function_.ptr(), {owned.ptr()}).get(), result, "a tuple");
    Tensors outputs;
    for (PyObject* item : items_of(found.get())) {
      outputs.push_back(item == Py_None ? Tensor() : load<Operand>(item, result));
    }
    return outputs;
  }

 private:
  py::handle function_;
  std::optional<Names> whole_;
};

py::object call_under(detail::Interpreter& interpreter, py::handle function) {
  const detail::Interpreting scope(interpreter);
  return py::reinterpret_steal<py::object>(call(function.ptr(), {}).release());
}

void bind_interpreters(py::module_& module) {
  py::class_<OwnedCall>(module, "Call")
      .def_property_readonly("name", [](const OwnedCall& c) { return c.op.name; })
      .def_property_readonly(
          "attributes", [](const OwnedCall& c) { return attributes_of(c.op, c.attributes.get()); })
      .def_property_readonly("inputs", [](const OwnedCall& c) { return c.inputs; })
      .def_property_readonly("has_composition",
                             [](const OwnedCall& c) { return c.op.has_composition(); })
      .def("proceed",
           [](const OwnedCall& c) { return detail::apply(c.op, c.attributes.get(), c.inputs); })
      .def("compose", [](const OwnedCall& c) {
        if (!c.op.has_composition()) fail<TypeError>(c.op.name, "there is no composition");
        return c.op.perform(c.attributes.get(), c.inputs);
      });
  module.def("call_interpreted", [](py::handle interpret, py::handle function,
                                    std::optional<PythonInterpreter::Names> whole) {
    PythonInterpreter interpreter(interpret, std::move(whole));
    return call_under(interpreter, function);
  });
  def<detail::is_interpreted>(module.ptr(), "is_interpreted", "");
  module.def("call_uninterpreted", [](py::handle function) {
    const detail::Uninterpreted hidden;
    return py::reinterpret_steal<py::object>(call(function.ptr(), {}).release());
  });
}

py::list values_of(const Program& program) {
  static constexpr std::array<std::string_view, 4> kSources = {"result", "input", "captured",
                                                               "constant"};
  py::list values;
  for (const Program::Value& value : program.values) {
    values.append(
        object_of(python::make_tuple(kSources[static_cast<size_t>(value.source)], value.spec.shape,
                                     value.spec.dtype, value.given, std::string_view(value.name))));
  }
  return values;
}

py::list steps_of(const Program& program) {
  py::list steps;
  for (const auto& [op, attributes, inputs, outputs, shares, guard, recorded, passes] :
       program.steps) {
    const Object named = Object::borrow(attributes_of(*op, attributes.get()).ptr());
    steps.append(object_of(python::make_tuple(
        op->name, named, inputs, outputs, op->overwritten_count(attributes.get()),
        op->kind == OpKind::View ? std::optional(shares) : std::nullopt, guard)));
  }
  return steps;
}

void bind_traces(py::module_& module) {
  py::class_<Program>(module, "Program")
      .def("values", values_of)
      .def("steps", steps_of)
      .def("outputs", [](const Program& program) { return object_of(program.outputs); });
  py::class_<Trace>(module, "Trace")
      .def(py::init([](const Tensors& inputs) { return std::make_unique<Trace>(inputs); }))
      .def("name", &Trace::name)
      .def("call", [](Trace& trace, py::handle function) { return call_under(trace, function); })
      .def("step_count", &Trace::step_count)
      .def("finish", [](Trace& trace, const Tensors& outputs) { return trace.finish(outputs); })
      .def("undo_writes", &Trace::undo_writes);
}

void bind_watches(py::module_& module) {
  using replay::Replay;
  py::class_<Replay>(module, "Replay")
      .def("follow",
           [](Replay& replay, const py::iterator& objects) {
             py::list used;
             for (auto x = objects; replay.holds_tensors() && x != py::iterator::sentinel(); ++x) {
               if (is_tensor(x->ptr()) && replay.follow(handle_of(x->ptr()))) used.append(*x);
             }
             return used;
           })
      .def("run", [](Replay& replay, const Tensors& given) { return replay.run(given); });
  using replay::Miss;
  using replay::Patience;
  py::enum_<Miss>(module, "Miss")
      .value("NEW_ARGUMENTS", Miss::NewArguments)
      .value("FAILED_CHECK", Miss::FailedCheck)
      .value("UNTRACEABLE", Miss::Untraceable);
  py::class_<Patience>(module, "Patience")
      .def(py::init())
      .def("hit", &Patience::hit)
      .def("miss", &Patience::miss)
      .def("is_spent", &Patience::is_spent)
      .def("allows_a_trace", &Patience::allows_a_trace);
  py::class_<Watch>(module, "Watch")
      .def(py::init([](bool for_replay) {
        return std::make_unique<Watch>(for_replay ? nullptr : batching::has_rule, for_replay);
      }))
      .def("call", [](Watch& watch, py::handle function) { return call_under(watch, function); })
      .def("run_over",
           [](Watch& watch, const Tensors& outputs, const Tensors& slices, const Tensors& wholes) {
             const Program* program = watch.finish(outputs);
             return program != nullptr ? batching::run_over(*program, slices, wholes)
                                       : std::nullopt;
           })
      .def("replay", [](Watch& watch, const Tensors& outputs, const Tensors& arguments,
                        RandomStream before) {
        Program* program = watch.finish(outputs);
        if (program == nullptr) {
          throw ValueError("it shares values with NumPy or a thread, or has a gradient of its own");
        }
        return std::make_unique<Replay>(std::move(*program), arguments, before);
      });
  def<is_watched>(module.ptr(), "is_watched", "");
  def<[] {
    const detail::Mode& mode = detail::mode();
    return python::make_tuple(mode.autocast, mode.selective, mode.tape != nullptr,
                              std::string_view(default_device().name()));
  }>(module.ptr(), "current_modes", "");
  def<own_view>(module.ptr(), "own_view", "x");
  def<[](const Tensor& a, const Tensor& b) { return a.is_same(b); }>(module.ptr(), "is_same",
                                                                     "a, b");
}

py::object from_value(const mindir::Value& value) {
  if (const auto* x = value.get_if<Tensor>()) return object_of(*x);
  if (const auto* x = value.get_if<Scalar>()) return object_of(*x);
  if (const auto* x = value.get_if<std::string>()) return object_of(std::string_view(*x));
  if (const auto* x = value.get_if<DType>()) return object_of(*x);
  if (value.get_if<mindir::Closure>() != nullptr) value.reject("data");
  const auto* sequence = value.get_if<mindir::Sequence>();
  if (sequence == nullptr) return py::none();
  py::list items;
  for (const mindir::Value& item : sequence->items()) items.append(from_value(item));
  return sequence->is_list() ? py::object(items) : py::tuple(items);
}

mindir::Value to_value(py::handle object, int depth = 0) {
  const Argument argument{"GraphCell", "each input"};
  PyObject* raw = object.ptr();
  if (object.is_none()) return {};
  if (is_tensor(raw)) return load<Tensor>(raw, argument);
  if (PyUnicode_Check(raw)) return load<std::string>(raw, argument);
  if (PyLong_Check(raw) || PyFloat_Check(raw)) return load<Scalar>(raw, argument);
  if (std::ranges::count(package.dtypes, raw) > 0) return load<DType>(raw, argument);
  if (depth > 64) argument.reject("nested less deeply", raw);
  const Object tuple = as_tuple(raw, argument, "a Tensor, a number or a tuple");
  std::vector<mindir::Value> items;
  for (PyObject* item : items_of(tuple.get())) items.push_back(to_value(item, depth + 1));
  return mindir::Sequence(std::move(items), PyList_Check(raw));
}

/// `provide(name, attributes)` returns a function of the inputs, or None.
mindir::Provider as_provider(const py::object& provide) {
  if (provide.is_none()) return {};
  return [provide](const std::string& name, const mindir::Attributes& attributes) {
    py::dict named;
    for (const auto& [key, value] : attributes) named[py::str(key)] = from_value(value);
    const py::object function = provide(name, named);
    if (function.is_none()) return mindir::Operator();
    return mindir::Operator([function](std::span<const mindir::Value> inputs) {
      return to_value(function(*from_value(mindir::Sequence({inputs.begin(), inputs.end()}))));
    });
  };
}

py::list graphs_of(const mindir::Model& model) {
  py::list graphs;
  for (const mindir::Graph& graph : model.graphs) {
    py::list nodes;
    for (const mindir::Node& node : graph.nodes) {
      const std::string_view name =
          node.kind == mindir::Node::Kind::Call ? "Call" : std::string_view(node.name);
      nodes.append(object_of(python::make_tuple(name, node.inputs, node.shapes)));
    }
    graphs.append(py::make_tuple(graph.name, graph.inputs, nodes));
  }
  return graphs;
}

void bind_models(py::module_& module) {
  using mindir::Model;
  py::class_<Model>(module, "Model")
      .def(py::init([](const std::string& path, const py::object& provide) {
        return std::make_unique<Model>(path, as_provider(provide));
      }))
      .def_readonly("parameter_names", &Model::parameter_names)
      .def_readonly("parameters", &Model::parameters)
      .def("graphs", graphs_of)
      .def("run", [](const Model& model, const py::tuple& inputs, const Tensors& weights) {
        return from_value(model.run(to_value(inputs).items(), weights));
      });
}

}  // namespace

void bind_programs(PyObject* handle) {
  auto module = py::reinterpret_borrow<py::module_>(handle);
  bind_interpreters(module);
  bind_traces(module);
  bind_watches(module);
  bind_models(module);
}

}  // namespace sporeling::python
