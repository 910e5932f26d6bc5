#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bind.h"

/// pybind11 converts these types as the hot functions do, and with the same classes of error.
template <class T>
  requires std::same_as<T, sporeling::Tensor> || std::same_as<T, sporeling::Tensors> ||
           std::same_as<T, sporeling::RandomStream> ||
           std::same_as<T, sporeling::python::DeviceChoice>
struct pybind11::detail::type_caster<T> {
  PYBIND11_TYPE_CASTER(T, const_name("object"));

  bool load(handle source, bool /*convert*/) {
    const bool is_device = std::same_as<T, sporeling::python::DeviceChoice>;
    value = sporeling::python::load<T>(source.ptr(), {"runtime", is_device ? "device" : "state"});
    return true;
  }
  static handle cast(const T& result, return_value_policy /*policy*/, handle /*parent*/) {
    return sporeling::python::to_python(result).release();
  }
};
