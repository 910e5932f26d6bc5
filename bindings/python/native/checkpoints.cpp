// The .ckpt format. Python opens and replaces the files.

#include "casters.h"
#include "sporeling/programs/ckpt.h"

namespace sporeling::python {
namespace {

namespace py = pybind11;

/// Unlike `load<std::string>`, it keeps what follows a null character.
std::string text_of(py::handle text) { return py::reinterpret_borrow<py::str>(text); }

void write_ckpt(const py::function& write, const py::dict& given, bool with_crc,
                uint64_t record_bytes) {
  ckpt::Entries entries;
  for (const auto& [name, value] : given) {
    entries.emplace_back(text_of(name), py::isinstance<py::str>(value)
                                            ? ckpt::Value(text_of(value))
                                            : ckpt::Value(value.cast<Tensor>()));
  }
  const auto sink = [&](std::string_view bytes) {
    call(write.ptr(), {py::memoryview::from_memory(bytes).ptr()});
  };
  ckpt::write(entries, with_crc, sink, record_bytes);
}

}  // namespace

void bind_checkpoints(PyObject* handle) {
  auto module = py::reinterpret_borrow<py::module_>(handle);
  module.def("write_ckpt", write_ckpt);
  py::class_<ckpt::Reader>(module, "CkptReader")
      .def(py::init<int>())
      .def("__len__", &ckpt::Reader::size)
      .def("name", &ckpt::Reader::name)
      .def("read", &ckpt::Reader::read)
      .def("check_crc", &ckpt::Reader::check_crc);
}

}  // namespace sporeling::python
