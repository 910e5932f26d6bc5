#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <thread>

#include "client.h"

TEST_CASE("rule 1: each library exports only its own symbols, and an operator can be missing") {
  restart();
  CHECK(find_symbol("classic/lib64/libopapi.so", "aclCreateTensor") == nullptr);
  CHECK(find_symbol("classic/lib64/libnnopbase.so", "aclInit") == nullptr);
  CHECK(find_symbol("split/lib64/libacl_rt.so", "aclInit") != nullptr);
  CHECK(find_symbol("split/lib64/libopapi_math.so", "aclnnRelu") == nullptr);
  CHECK(find_symbol("split/lib64/libopapi_nn.so", "aclnnRelu") != nullptr);
  set("MISSING", "aclnnRelu,aclnnSin");
  CHECK(find_symbol("classic/lib64/libopapi.so", "aclnnRelu") == nullptr);
  CHECK(find_symbol("classic/lib64/libopapi.so", "aclnnSinGetWorkspaceSize") == nullptr);
  CHECK(find_symbol("classic/lib64/libopapi.so", "aclnnAdd") != nullptr);
}

TEST_CASE("rule 2: signatures can be read back") {
  // An operator is known once its library is loaded.
  REQUIRE(find_symbol("classic/lib64/libopapi.so", "aclnnDivMod") != nullptr);
  CHECK(std::string(acl<const char*>("aclDoubleSignature", "aclnnDivMod")) == "T T int O");
}

TEST_CASE("rules 3 to 6: device memory") {
  start();
  char* data = allocate(64);
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  CHECK(write(ends[1], data, 1) == -1);  // The kernel cannot read it either.
  close(ends[0]);
  close(ends[1]);
  Floats host(4);
  CHECK(broken(run("InplaceFillScalar", describe(host.data(), {4}, 4), scalar(0))) == 3);
  CHECK(std::isnan(read(tensor({1}))[0]));

  Handle out = nullptr;
  CHECK(broken(acl("aclrtMallocAlign32", &out, 0UL, 0)) == 5);
  CHECK(broken(acl("aclrtMallocAlign32", &out, 8UL, 2 | 4)) == 5);
  CHECK(broken(acl("aclrtFree", kNull)) == 5);
  CHECK(broken(acl("aclrtFree", data + 32)) == 5);
  CHECK(broken(acl("aclrtFreeHost", data)) == 5);

  CHECK(broken(run("InplaceFillScalar", describe(data + 4, {1}, 1), scalar(0))) == 6);
  CHECK(broken(run("InplaceFillScalar", describe(create("aclrtMallocAlign32", 32UL, 0), {8}, 8),
                   scalar(0))) == 6);
  CHECK(broken(run("Neg", describe(data, {8}, 8), describe(data + 32, {8}, 8))) == 6);

  CHECK(acl("aclrtFree", data) == 0);
  CHECK(broken(acl("aclrtFree", data)) == 5);
  set("CAPACITY", "4096");
  CHECK(acl("aclrtMallocAlign32", &out, 4096UL, 0) == 207001);
}

TEST_CASE("rules 7 and 8: work is deferred, and streams are independent") {
  start();
  const Tensor x = tensor({1}, Floats{2});
  const Tensor y = tensor({1});
  const Tensor z = tensor({1});
  Handle other = create("aclrtCreateStream");
  REQUIRE(launch("Neg", plan("Neg", x, y), other) == 0);
  CHECK(synchronize() == 0);
  CHECK(count("pending") == 1);
  float value = 0;
  CHECK(broken(acl("aclrtMemcpy", &value, 4UL, y.data, 4UL, kToHost)) == 7);
  CHECK(broken(acl("aclrtFree", x.data)) == 7);
  CHECK(broken(run("Abs", y, z)) == 8);

  Handle event = create("aclrtCreateEventExWithFlag", 1U);
  CHECK(acl("aclrtRecordEvent", event, other) == 0);
  for (const int expected : {0, 1}) {
    int complete = -1;
    acl("aclrtQueryEventStatus", event, &complete);
    CHECK(complete == expected);
  }
  CHECK(run("Abs", y, z) == 0);
  CHECK(read(z) == Floats{2});
  CHECK(count("launches") == 2);
  CHECK(count("synchronizations") == 2);
}

TEST_CASE("rule 9: copies") {
  start();
  const Tensor x = tensor({2});
  auto* pinned = static_cast<float*>(create("aclrtMallocHost", 128UL));
  Floats host(64);
  CHECK(broken(acl("aclrtMemcpyAsync", x.data, 4UL, host.data(), 4UL, kToDevice, kNull)) == 9);
  CHECK(broken(acl("aclrtMemcpyAsync", x.data, 4UL, pinned + 1, 4UL, kToDevice, kNull)) == 9);
  CHECK(broken(acl("aclrtMemcpyAsync", pinned + 16, 4UL, pinned, 4UL, 0, kNull)) == 9);
  CHECK(broken(acl("aclrtMemcpy", x.data, 4UL, pinned, 4UL, kToHost)) == 9);
  CHECK(broken(acl("aclrtMemcpy", x.data, 4UL, pinned, 8UL, kToDevice)) == 9);
  CHECK(broken(acl("aclrtMemcpy", x.data, 256UL, host.data(), 256UL, kToDevice)) == 9);
  pinned[0] = 1;
  CHECK(acl("aclrtMemcpyAsync", x.data, 4UL, pinned, 4UL, kToDevice, kNull) == 0);
  pinned[0] = 5;
  CHECK(read(x)[0] == 5);
}

TEST_CASE("rule 10: the lifecycle") {
  restart();
  CHECK(broken(acl("aclrtSetDevice", 0)) == 10);
  CHECK(acl("aclInit", kNull) == 0);
  CHECK(acl("aclInit", kNull) == 100002);
  const pid_t child = fork();
  if (child == 0) _exit(broken(acl("aclrtSetDevice", 0)));
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(WEXITSTATUS(status) == 10);
  CHECK(acl("aclFinalize") == 0);
  CHECK(broken(acl("aclrtSetDevice", 0)) == 10);
  CHECK(acl("aclFinalize") == 100037);

  restart();
  set("INITIALIZED", "1");
  CHECK(acl("aclInit", kNull) == 100002);
  CHECK(acl("aclrtSetDevice", 0) == 0);
  CHECK(broken(acl("aclFinalize")) == 10);
}

TEST_CASE("rules 11 and 18: contexts and error text belong to a thread") {
  start();
  int code = 0;
  std::thread([&] { code = synchronize(); }).join();
  CHECK(code == 107002);
  CHECK(broken(code) == 11);
  CHECK(acl<const char*>("aclGetRecentErrMsg") == nullptr);

  Handle stream = create("aclrtCreateStream");
  Handle event = create("aclrtCreateEventExWithFlag", 1U);
  const Tensor x = tensor({1});
  CHECK(acl("aclrtSetDevice", 1) == 0);
  CHECK(broken(acl("aclrtRecordEvent", event, kNull)) == 11);
  CHECK(broken(run("InplaceFillScalar", x, scalar(0))) == 11);
  CHECK(acl("aclrtResetDevice", 1) == 0);
  CHECK(broken(acl("aclrtResetDevice", 1)) == 11);
  CHECK(acl("aclrtSetDevice", 1) == 0);
  CHECK(acl("aclrtSynchronizeStream", stream) == 107003);

  const auto* text = acl<const char*>("aclGetRecentErrMsg");
  CHECK(std::string(text).ends_with("another context"));
  CHECK(acl<const char*>("aclGetRecentErrMsg") == nullptr);
  CHECK(std::string(text).empty());
}

TEST_CASE("rule 12: descriptor lifetimes and leaks") {
  start();
  const Tensor x = tensor({1});
  Handle zero = scalar(0);
  const Plan made = plan("InplaceFillScalar", x, zero);
  CHECK(broken(acl("aclDestroyTensor", x.handle)) == 12);
  CHECK(launch("InplaceFillScalar", made) == 0);
  CHECK(acl("aclDestroyScalar", zero) == 0);
  auto* list = acl<Handle>("aclCreateTensorList", &x.handle, 1UL);
  CHECK(broken(acl("aclDestroyTensor", x.handle)) == 12);
  CHECK(acl("aclDestroyTensorList", list) == 0);
  CHECK(count("descriptors") == 0);
  CHECK(broken(acl("aclDestroyTensorList", list)) == 12);
  scalar(1);
  CHECK(broken(acl("aclFinalize")) == 12);
  CHECK(std::string(acl<const char*>("aclGetRecentErrMsg")).find("descriptors=1") !=
        std::string::npos);
}

TEST_CASE("rules 13, 14 and 16: layouts, arguments and outputs") {
  start();
  const Tensor x = tensor({4});
  const auto refusal = [](Handle made) { return broken(made == nullptr ? 1 : 0); };
  CHECK(refusal(describe(x.data, {2}, 4, kFloat, kNd, {-1})) == 13);
  CHECK(refusal(describe(x.data, {5}, 4)) == 13);
  CHECK(refusal(describe(x.data, Shape(9, 1), 4)) == 13);
  CHECK(refusal(describe(x.data, {4}, 4, kFloat, 0)) == 13);
  CHECK(broken(run("InplaceFillScalar", describe(x.data, {4}, 400), scalar(0))) == 13);

  CHECK(broken(run("Neg", x, tensor({1, 4}))) == 14);
  CHECK(broken(run("Log", tensor({}), tensor({}))) == 14);
  CHECK(broken(run("Sigmoid", tensor({1}, {}, kInt32), tensor({1}, {}, kInt32))) == 14);
  CHECK(broken(run("Neg", x, scalar(1))) == 14);

  Handle strided = describe(allocate(32), {4}, 8, kFloat, kNd, {2});
  CHECK(broken(run("Neg", x, strided)) == 16);
  CHECK(broken(run("Neg", x, x)) == 16);
  CHECK(run("InplaceCopy", strided, x) == 0);
  CHECK(run("Neg", x, kNull) == 161001);
}

TEST_CASE("rule 15: executors and workspaces") {
  start();
  const Tensor x = tensor({1});
  const Plan first = plan("InplaceFillScalar", x, scalar(0));
  const Plan second = plan("InplaceFillScalar", x, scalar(0));
  CHECK(first.size > 0);
  CHECK(second.size == 0);
  CHECK(broken(launch("Neg", second)) == 15);
  CHECK(broken(launch("InplaceFillScalar", second)) == 15);
  const Tensor workspace = tensor({1000}, Floats{1});
  CHECK(acl("aclnnInplaceFillScalar", workspace.data, first.size, first.executor, kNull) == 0);
  CHECK(std::isnan(read(workspace)[0]));
  Plan third = plan("InplaceFillScalar", x, scalar(0));
  ++third.size;
  CHECK(broken(launch("InplaceFillScalar", third)) == 15);
  CHECK(count("executors") == 0);
}

TEST_CASE("rule 17: late faults and injected failures") {
  start();
  const Tensor x = tensor({2}, Floats{1, 2});
  const Tensor y = tensor({1});
  CHECK(run("IndexSelect", x, 0L, tensor<int>({1}, {2}, kInt32), y) == 0);
  CHECK(broken(synchronize()) == 17);
  CHECK(run("Sort", tensor({1}, Floats{NAN}), true, 0L, false, y,
            tensor<int64_t>({1}, {}, kInt64)) == 0);
  CHECK(broken(synchronize()) == 17);

  set("FAIL", "aclnnInplaceFillScalar:2:361001");
  CHECK(run("InplaceFillScalar", y, scalar(0)) == 0);
  CHECK(run("InplaceFillScalar", y, scalar(0)) == 361001);
  CHECK(count("executors") == 0);
  set("FAULT", "aclnnInplaceFillScalar");
  CHECK(run("InplaceFillScalar", y, scalar(0)) == 0);
  CHECK(synchronize() == 507015);
  CHECK(count("violations") == 0);
}

TEST_CASE("the overflow mode applies to streams made afterwards") {
  start();
  const int half = 1;
  const Tensor x = tensor<uint16_t>({1}, {}, half);
  CHECK(acl("aclrtSetDeviceSatMode", 0) == 0);
  CHECK(run("InplaceFillScalar", x, scalar(1e6)) == 0);
  CHECK(read<uint16_t>(x)[0] == 0x7C00);
  Handle stream = create("aclrtCreateStream");
  CHECK(launch("InplaceFillScalar", plan("InplaceFillScalar", x, scalar(1e6)), stream) == 0);
  CHECK(acl("aclrtSynchronizeStream", stream) == 0);
  CHECK(read<uint16_t>(x)[0] == 0x7BFF);
}
