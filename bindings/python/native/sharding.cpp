// The split device. A cut is (axis, runs, the stride of the rank's digit, its count).

#include "casters.h"
#include "sporeling/programs/sharding/block.h"
#include "sporeling/programs/sharding/placing.h"

namespace sporeling::python {
namespace {

namespace py = pybind11;
using sharding::Cuts;
using Listed = std::vector<std::array<int64_t, 4>>;

Cuts as_cuts(const Listed& listed) {
  Cuts cuts;
  for (const auto& [axis, runs, stride, count] : listed)
    cuts.push_back({axis, runs, {stride, count}});
  return cuts;
}

py::tuple as_tuples(const Cuts& cuts) {
  py::tuple result(cuts.size());
  for (size_t i = 0; i < cuts.size(); ++i) {
    result[i] = py::make_tuple(cuts[i].axis, cuts[i].runs, cuts[i].rank.stride, cuts[i].rank.count);
  }
  return result;
}

template <auto function>
auto with_cuts(const Tensor& x, const Listed& cuts) {
  return function(x, as_cuts(cuts));
}

/// `exchange(kind, op, x, ((stride, count), ...))`.
void join_ranks(int64_t rank, const py::object& exchange) {
  static constexpr std::array kKinds = {"gather", "sum", "sum_scatter", "swap", "broadcast"};
  sharding::job().rank = rank;
  sharding::job().exchange = [exchange](sharding::Exchange kind, const Tensor& x,
                                        const sharding::Digits& digits) {
    py::tuple listed(digits.size());
    for (size_t i = 0; i < digits.size(); ++i) {
      listed[i] = py::make_tuple(digits[i].stride, digits[i].count);
    }
    const Object result = call(
        exchange.ptr(), {py::str(kKinds[static_cast<size_t>(kind)]).ptr(),
                         to_python(sharding::job().op).get(), to_python(x).get(), listed.ptr()});
    return load<Tensor>(result.get(), {"exchange", "the result"});
  };
}

}  // namespace

void bind_sharding(PyObject* handle) {
  auto module = py::reinterpret_borrow<py::module_>(handle);
  module.def("join_ranks", join_ranks);
  module.def("from_slice", with_cuts<sharding::from_slice>);
  module.def("slice_of", with_cuts<sharding::slice_of>);
  module.def("reshard", with_cuts<sharding::reshard>);
  module.def("place_weight", with_cuts<sharding::place_weight>);
  module.def("as_part", with_cuts<sharding::as_part>);
  module.def("cuts_of", [](const Tensor& x) { return as_tuples(sharding::present_cuts(x)); });
  module.def("hold_weight", [](const Tensor& slice, const Listed& cuts, int64_t name,
                               bool is_placed, bool is_agreed) {
    return sharding::hold_weight(slice, as_cuts(cuts), name, is_placed, is_agreed);
  });
  def<sharding::from_part>(handle, "from_part", "x");
  def<sharding::weight_behind>(handle, "weight_behind", "x");
  def<sharding::release_weight>(handle, "release_weight", "weight");
  def<sharding::is_unmade>(handle, "is_unmade", "x");
  def<[](const Tensor& x) { return x.device().kind() == DeviceKind::Split; }>(handle, "is_split",
                                                                              "x");
  def<[] { return Tensor::empty({0}, DType::Bool, sharding::split_device(default_device())); }>(
      handle, "on_split_device", "");
}

}  // namespace sporeling::python
