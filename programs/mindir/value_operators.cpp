// Tuples, functions, Python's numbers, writes, and the elementwise operators.

#include <cmath>

#include "sporeling/ops/activation.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/math.h"
#include "sporeling/programs/mindir/operators.h"

namespace sporeling::mindir {
namespace {

using A = const Arguments&;

const Value& item_at(const Value& sequence, const Value& position) {
  const std::vector<Value>& items = sequence.items();
  return items[detail::one_position(position.integer(), std::ssize(items)).start];
}

/// Python's numbers, as the tensors that have their arithmetic.
Tensor exact(const Value& value) {
  const Scalar number = value.number();
  return full({}, number, is_floating(number.dtype()) ? DType::Float64 : DType::Int64,
              cpu_device());
}

void add_structure(Operators& all) {
  all.add("MakeTuple RealMakeTuple",
          [](A a) -> Value { return Sequence({a.inputs.begin(), a.inputs.end()}); });
  all.add("make_list MakeList RealMakeList",
          [](A a) -> Value { return Sequence({a.inputs.begin(), a.inputs.end()}, true); });
  all.add("TupleGetItem RealTupleGetItem tuple_getitem ListGetItem RealListGetItem list_getitem",
          [](A a) -> Value { return item_at(a[0], a[1]); });
  all.add("Load Return", [](A a) -> Value { return a[0]; });
  all.add("Switch", [](A a) -> Value { return a[a[0].flag() ? 1 : 2]; });
  all.add("switch_layer SwitchLayer", [](A a) -> Value { return item_at(a[1], a[0]); });
  all.add("Partial", [](A a) -> Value {
    const auto* function = a[0].get_if<Closure>();
    if (function == nullptr) a[0].reject("a function");
    std::vector<Value> bound = function->bound.items();
    bound.insert(bound.end(), a.inputs.begin() + 1, a.inputs.end());
    return Closure{function->graph, Sequence(std::move(bound))};
  });
  all.add("StopGradient stop_gradient", [](A a) -> Value {
    return a[0].get_if<Tensor>() != nullptr ? stop_gradient(a.tensor(0)) : a[0];
  });
  all.add("TensorMove Identity identity Clone", [](A a) -> Value {
    return a[0].get_if<Tensor>() != nullptr ? clone(a.tensor(0)) : a[0];
  });
  const auto add_write = [&](std::string_view names, const op::Elementwise* update) {
    all.add(names, [update](A a) -> Value {
      const Tensor target = a.tensor(0);
      assign(target, update != nullptr ? (*update)(target, a[1].operand()) : a[1].operand());
      return target;
    });
  };
  add_write("Assign", nullptr);
  add_write("AssignAdd", &op::kAdd);
  add_write("AssignSub", &op::kSub);
}

void add_numbers(Operators& all) {
  const auto add = [&](std::string_view names, const op::Elementwise& op) {
    all.add(names, [&op](A a) -> Value {
      // An interpreter need not see them, as no tensor's values come into it.
      const detail::Scoped<detail::Mode> plain(detail::mode(), {});
      Tensors operands;
      for (size_t i = 0; i < op.arity; ++i) operands.push_back(exact(a[i]));
      if (&op == &op::kDiv || (&op == &op::kPow && a[1].real() < 0)) {
        operands[0] = cast(operands[0], DType::Float64);
      }
      return item(op.run(operands));
    });
  };
  add("ScalarAdd scalar_add", op::kAdd);
  add("ScalarSub scalar_sub", op::kSub);
  add("ScalarMul scalar_mul", op::kMul);
  add("ScalarDiv scalar_div", op::kDiv);
  add("ScalarFloorDiv ScalarFloordiv", op::kFloorDiv);
  add("ScalarMod", op::kFloorMod);
  add("ScalarPow", op::kPow);
  add("ScalarUsub", op::kNeg);
  add("ScalarMax", op::kMaximum);
  add("ScalarMin", op::kMinimum);
  add("ScalarEq scalar_eq", op::kEqual);
  add("ScalarLt scalar_lt", op::kLess);
  add("ScalarLe scalar_le", op::kLessEqual);
  add("ScalarGt scalar_gt", op::kGreater);
  add("ScalarGe scalar_ge", op::kGreaterEqual);
  add("BoolNot bool_not", op::kLogicalNot);

  all.add("Shape", [](A a) -> Value { return as_sequence(a.tensor(0).shape()); });
  all.add("TensorToScalar", [](A a) -> Value { return a[0].number(); });
  all.add("ScalarToTensor", [](A a) -> Value {
    return full({}, a[0].number(), a.get(1, "dtype", DType::Float32).dtype());
  });
  all.add("Cast", [](A a) -> Value {
    const DType dtype = a.get(1, "dst_type").dtype();
    if (a[0].get_if<Sequence>() != nullptr) throw RareForm("A cast of a sequence");
    return a[0].get_if<Scalar>() != nullptr ? full({}, a[0].number(), dtype)
                                            : astype(a.tensor(0), dtype);
  });
}

void add_elementwise(Operators& all) {
  // Our name, and MindSpore's where it has others.
  const std::map<std::string_view, std::string_view> names = {
      {"Add", "Add TensorAdd AddV2 AddScalar"},
      {"Sub", "Sub SubScalar"},
      {"Mul", "Mul Muls"},
      {"Div", "Divs"},
      {"FloorDiv", "FloorDiv FloorDivScalar"},
      {"FloorMod", "FloorMod RemainderTensorScalar RemainderTensorTensor RemainderScalarTensor"},
      {"TruncDiv", "TruncateDiv"},
      {"TruncMod", "TruncateMod Mod FmodScalar FmodTensor"},
      {"Pow", "Pow PowTensorScalar PowScalarTensor"},
      {"ShiftLeft", "LeftShift"},
      {"ShiftRight", "RightShift"},
      {"Less", "Less LessScalar"},
      {"GreaterEqual", "GreaterEqual GreaterEqualScalar"},
      {"Where", "Select SelectV2"},
      {"Relu", "ReLU"},
      {"Silu", "SiLU"},
      {"GeluTanh", "GeLU Gelu"},
      {"HardSwish", "HSwish"},
      {"Acos", "ACos"},
      {"Round", "Rint"},
  };
  const std::string_view alike =
      " Maximum Minimum Neg Abs Sign Square BitwiseAnd BitwiseOr BitwiseXor Equal NotEqual"
      " LessEqual Greater LogicalAnd LogicalOr LogicalXor LogicalNot Sigmoid Tanh Softplus"
      " Reciprocal Sqrt Rsqrt Exp Expm1 Log Log1p Sin Cos Tan Asin Atan Atan2 Sinh Cosh Asinh Acosh"
      " Atanh Erf Erfc Erfinv Floor Ceil Trunc Lgamma Digamma Zeta Igamma Igammac Gcd NextAfter"
      " BesselI0 BesselI1 BesselI0e BesselI1e BesselJ0 BesselJ1 BesselY0 BesselY1 BesselK0 BesselK1"
      " BesselK0e BesselK1e ";
  for (const op::Elementwise* op : op::elementwise_ops()) {
    const auto run = [op](A a) -> Value {
      Tensors operands;
      for (size_t i = 0; i < op->arity; ++i) operands.push_back(a[i].operand());
      return op->run(operands);
    };
    if (names.contains(op->name)) all.add(names.at(op->name), run);
    if (alike.find(join_text(" ", op->name, " ")) != std::string_view::npos) all.add(op->name, run);
  }

  all.add("Div RealDiv", [](A a) -> Value {
    const std::array operands = {a[0].operand(), a[1].operand()};
    if (!is_floating(result_type("Div", operands))) throw RareForm("A quotient of integers");
    return operands[0] / operands[1];
  });
  all.add("Round", [](A a) -> Value {
    if (a.get(1, "decimals", 0).integer() != 0) throw RareForm("Rounding to decimals");
    return op::kRound(a.tensor(0));
  });
  all.add("Elu", [](A a) -> Value { return elu(a.tensor(0), a.get(1, "alpha", 1).number()); });
  all.add("GeluExt", [](A a) -> Value {
    const bool is_exact = a.get(1, "approximate", 0).choice({"none", "tanh"}) == 0;
    return is_exact ? gelu(a.tensor(0)) : gelu_tanh(a.tensor(0));
  });
  all.add("ReLU6", [](A a) -> Value { return clamp(a.tensor(0), 0, 6); });
  all.add("HSigmoid", [](A a) -> Value { return clamp(a.tensor(0) + 3, 0, 6) / 6; });
  all.add("ClampScalar ClampTensor", [](A a) -> Value {
    const Tensor x = a.tensor(0);
    if (a[1].is_none()) return minimum(x, a[2].operand());
    return a[2].is_none() ? maximum(x, a[1].operand()) : clamp(x, a[1].operand(), a[2].operand());
  });
  all.add("MaskedFill", [](A a) -> Value {
    return where(a.tensor(1), tensor_like(a[2].operand(), a.tensor(0)), a.tensor(0));
  });
}

}  // namespace

void add_values(Operators& operators) {
  add_structure(operators);
  add_numbers(operators);
  add_elementwise(operators);
}

}  // namespace sporeling::mindir
