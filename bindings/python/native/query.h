#pragma once

#include "convert.h"
#include "sporeling/autograd/query.h"

namespace sporeling::python {

/// The query inside a handle from `_core.begin_query`.
autograd::Query& query_of(PyObject* handle);

}  // namespace sporeling::python
