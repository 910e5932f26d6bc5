// What Python objects hold, listed so that a later change shows. A model has thousands of
// attributes, and a traced function looks at them all in each call.

#include "bind.h"

namespace sporeling::python {
namespace {

bool is_atom(PyObject* x) {
  return x == Py_None || PyLong_Check(x) || PyUnicode_Check(x) || PyFloat_Check(x);
}

/// Gives `visit` the members of a container, or the keys and values of a dict, until it returns
/// false. It must run no Python.
template <class Visit>
bool all_members(PyObject* container, const Visit& visit) {
  if (PySet_Check(container) && PySet_GET_SIZE(container) == 0) return true;
  if (!PyDict_Check(container)) {
    const Object listed(PySequence_Fast(container, "a container must be iterable"));
    PyObject** members = PySequence_Fast_ITEMS(listed.get());
    return std::all_of(members, members + PySequence_Fast_GET_SIZE(listed.get()), visit);
  }
  if (PyDict_GET_SIZE(container) > 1 && !PyDict_CheckExact(container)) {
    // It may keep an order of its own.
    return all_members(Object(PyDict_Copy(container)).get(), visit);
  }
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t next = 0; PyDict_Next(container, &next, &key, &value) != 0;) {
    if (!visit(key) || !visit(value)) return false;
  }
  return true;
}

void append(PyObject* list, PyObject* item) {
  if (PyList_Append(list, item) < 0) throw PendingError();
}

struct Walk {
  void add(PyObject* value, int64_t depth) const {
    const bool is_container =
        PyDict_Check(value) || PyTuple_Check(value) || PyList_Check(value) || PySet_Check(value);
    if (!is_container) append(found, value);
    const Object holder = is_container ? Object::borrow(value) : holder_of(value);
    if (holder.get() == nullptr) return;
    if (containers != Py_None && !PyTuple_Check(holder.get())) append(containers, holder.get());
    std::vector<Object> members;
    all_members(holder.get(), [&](PyObject* member) {
      members.push_back(Object::borrow(member));
      return true;
    });
    append(found, to_python(std::ssize(members)).get());
    for (const Object& member : members) {
      depth == 1 ? append(found, member.get()) : add(member.get(), depth - 1);
    }
  }

  /// Null for a value that counts as itself.
  Object holder_of(PyObject* value) const {
    if (is_atom(value) || is_tensor(value) || PyModule_Check(value) || PyType_Check(value) ||
        PyObject_TypeCheck(value, reinterpret_cast<PyTypeObject*>(whole)) != 0) {
      return {};
    }
    if (PyFunction_Check(value)) return outer == Py_None ? Object() : call(outer, {value});
    if (Py_TYPE(value)->tp_dictoffset == 0) return {};
    return Object(PyObject_GenericGetDict(value, nullptr));
  }

  PyObject* whole;
  PyObject* outer;
  PyObject* found;
  PyObject* containers;
};

/// A model's call leaves none of its containers in the cache, and each costs two misses in a row.
void fetch_after(PyObject* containers, Py_ssize_t position) {
  constexpr Py_ssize_t kAhead = 6;
  if (position + (2 * kAhead) >= PyList_GET_SIZE(containers)) return;
  __builtin_prefetch(PyList_GET_ITEM(containers, position + (2 * kAhead)));
  PyObject* next = PyList_GET_ITEM(containers, position + kAhead);
  if (!PyDict_Check(next)) return;
  const auto* dict = reinterpret_cast<PyDictObject*>(next);
  for (Py_ssize_t at = 0; at < 128 + (24 * PyDict_GET_SIZE(next)) && at < 1024; at += 64) {
    __builtin_prefetch(reinterpret_cast<const char*>(dict->ma_keys) + at);
  }
  __builtin_prefetch(dict->ma_values);
}

/// Each container, and then its members.
template <class Visit>
bool all_held(PyObject* containers, const Visit& visit) {
  for (Py_ssize_t i = 0; i < PyList_Size(containers); ++i) {
    fetch_after(containers, i);
    const Object container = Object::borrow(PyList_GET_ITEM(containers, i));
    if (!visit(container.get()) || !all_members(container.get(), visit)) return false;
  }
  return true;
}

Object glance(PyObject* containers) {
  Object seen(PyList_New(0));
  all_held(containers, [&](PyObject* x) {
    append(seen.get(), x);
    return true;
  });
  return seen;
}

bool still_hold(PyObject* containers, PyObject* seen) {
  Py_ssize_t next = 0;
  const Py_ssize_t count = PyList_Size(seen);
  const auto is_next = [&](PyObject* x) {
    if (next == count) return false;
    return x == PyList_GET_ITEM(seen, next++);
  };
  return all_held(containers, is_next) && next == count;
}

bool all_same(PyObject* a, PyObject* b) {
  for (Py_ssize_t i = 0; i < std::min(PyList_Size(a), PyList_Size(b)); ++i) {
    PyObject* x = PyList_GET_ITEM(a, i);
    PyObject* y = PyList_GET_ITEM(b, i);
    if (x == y) continue;
    if (Py_TYPE(x) != Py_TYPE(y) || !is_atom(x)) return false;
    const int is_equal = PyObject_RichCompareBool(x, y, Py_EQ);
    if (is_equal < 0) throw PendingError();
    if (is_equal == 0) return false;
  }
  return PyList_Size(a) == PyList_Size(b);
}

}  // namespace

void bind_contents(PyObject* module) {
  def<[](PyObject* value, int64_t depth, PyObject* whole, PyObject* outer, PyObject* containers) {
    Object found(PyList_New(0));
    Walk{whole, outer, found.get(), containers}.add(value, depth);
    return found;
  }>(module, "contents", "value, depth, whole, outer, containers");
  def<glance>(module, "glance", "containers");
  def<still_hold>(module, "still_hold", "containers, seen");
  def<all_same>(module, "all_same", "a, b");
}

}  // namespace sporeling::python
