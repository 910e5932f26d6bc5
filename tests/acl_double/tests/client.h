// A caller that loads the double as a backend would, and shares no declaration with it.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdint>
#include <string>
#include <vector>

using Handle = void*;
using Shape = std::vector<int64_t>;
using Floats = std::vector<float>;

inline constexpr Handle kNull = nullptr;
inline constexpr int kFloat = 0;
inline constexpr int kInt32 = 3;
inline constexpr int kInt64 = 9;
inline constexpr int kBool = 12;
inline constexpr int kNd = 2;
inline constexpr int kToDevice = 1;
inline constexpr int kToHost = 2;

inline void* find_symbol(const std::string& library, const std::string& name) {
  void* handle = dlopen((CANN_ROOT "/" + library).c_str(), RTLD_LAZY);
  if (handle == nullptr) FAIL(dlerror());
  return dlsym(handle, name.c_str());
}

// The arguments must have exactly the function's C types.
template <class R = int, class... A>
R acl(const std::string& name, A... arguments) {
  for (const std::string library : {"libascendcl.so", "libnnopbase.so", "libopapi.so"}) {
    void* symbol = find_symbol("classic/lib64/" + library, name);
    if (symbol != nullptr) return reinterpret_cast<R (*)(A...)>(symbol)(arguments...);
  }
  FAIL("no symbol " << name);
  return {};
}

template <class... A>
Handle create(const std::string& name, A... arguments) {
  Handle handle = nullptr;
  REQUIRE(acl(name, &handle, arguments...) == 0);
  return handle;
}

inline void set(const char* name, const char* value) {
  REQUIRE(acl("aclDoubleSet", name, value) == 0);
}

inline int64_t count(const char* name) { return acl<int64_t>("aclDoubleCount", name); }

// The number of the rule that a failed call broke; 0 if it succeeded or recorded no violation.
inline int broken(int code) {
  const auto* text = acl<const char*>("aclDoubleTakeViolation");
  return code == 0 || text == nullptr ? 0 : std::stoi(std::string(text).substr(5));
}

inline void restart() {
  acl("aclDoubleReset");
  set("ON_VIOLATION", "record");
}

inline void start() {
  restart();
  REQUIRE(acl("aclInit", kNull) == 0);
  REQUIRE(acl("aclrtSetDevice", 0) == 0);
}

inline char* allocate(size_t size) {
  return static_cast<char*>(create("aclrtMallocAlign32", size + 32, 0));
}

inline Handle describe(void* data, const Shape& shape, int64_t storage, int dtype = kFloat,
                       int format = kNd, const Shape& strides = {}) {
  return acl<Handle>("aclCreateTensor", shape.data(), shape.size(), dtype,
                     strides.empty() ? nullptr : strides.data(), 0L, format, &storage, 1UL, data);
}

struct Tensor {
  Handle handle;
  char* data;
  size_t size;
};

template <class T = float>
Tensor tensor(const Shape& shape, const std::vector<T>& values = {}, int dtype = kFloat) {
  int64_t size = 1;
  for (const int64_t dim : shape) size *= dim;
  const size_t bytes = size * sizeof(T);
  char* data = allocate(bytes);
  if (!values.empty()) {
    REQUIRE(acl("aclrtMemcpy", data, bytes, values.data(), values.size() * sizeof(T), kToDevice) ==
            0);
  }
  const int nchw = 0;
  return {describe(data, shape, size, dtype, shape.size() == 4 ? nchw : kNd), data,
          static_cast<size_t>(size)};
}

inline int synchronize() { return acl("aclrtSynchronizeStream", kNull); }

template <class T = float>
std::vector<T> read(const Tensor& source) {
  REQUIRE(synchronize() == 0);
  std::vector<T> values(source.size);
  const size_t bytes = source.size * sizeof(T);
  REQUIRE(acl("aclrtMemcpy", values.data(), bytes, source.data, bytes, kToHost) == 0);
  return values;
}

inline Handle ints(const Shape& values) {
  return acl<Handle>("aclCreateIntArray", values.data(), values.size());
}

inline Handle scalar(float value) { return acl<Handle>("aclCreateScalar", &value, kFloat); }

inline Handle raw(const Tensor& value) { return value.handle; }
template <class T>
T raw(T value) {
  return value;
}

struct Plan {
  int code = 0;
  uint64_t size = 0;
  Handle executor = nullptr;
};

template <class... A>
Plan plan(const std::string& name, A... arguments) {
  Plan made;
  made.code =
      acl("aclnn" + name + "GetWorkspaceSize", raw(arguments)..., &made.size, &made.executor);
  return made;
}

inline int launch(const std::string& name, const Plan& made, Handle stream = nullptr) {
  return acl("aclnn" + name, made.size > 0 ? allocate(made.size) : nullptr, made.size,
             made.executor, stream);
}

template <class... A>
int run(const std::string& name, A... arguments) {
  const Plan made = plan(name, arguments...);
  return made.code != 0 ? made.code : launch(name, made);
}
