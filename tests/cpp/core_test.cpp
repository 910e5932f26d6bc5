#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <map>

#include "sporeling/core/caching_allocator.h"
#include "sporeling/core/snapshot.h"
#include "sporeling/io/npy.h"
#include "sporeling/printing.h"

namespace sporeling {
namespace {

TEST_CASE("SmallVector keeps its elements across growth, copies and moves, and frees them") {
  const auto token = std::make_shared<int>();
  for (const long count : {0, 2, 3, 20}) {
    SmallVector<std::shared_ptr<int>, 2> items(count, token);
    auto copied = items;
    auto moved = std::move(items);
    CHECK(token.use_count() == 1 + (2 * count));
    copied = std::move(moved);
    CHECK(token.use_count() == 1 + count);
    CHECK(std::ssize(copied) == count);
  }
  CHECK(token.use_count() == 1);

  Dims dims = {1, 2, 3, 4, 5, 6};
  dims.push_back(dims[0]);
  dims.insert(1, 9);
  dims.erase(3);
  CHECK(dims == Dims{1, 9, 2, 4, 5, 6, 1});
}

/// Stands for a device with `capacity` bytes.
struct Memory {
  explicit Memory(size_t idle_limit, size_t capacity = SIZE_MAX)
      : allocator(
            [=, this](size_t bytes) -> void* {
              if (held + bytes > capacity) return nullptr;
              held += bytes;
              return &addresses[addresses.size()];
            },
            [this](void* /*block*/, size_t bytes) { held -= bytes; }, idle_limit) {}

  size_t held = 0;
  std::map<size_t, char> addresses;
  detail::CachingAllocator allocator;
};

TEST_CASE("The allocator wastes at most an eighth, and keeps no more idle than its limit") {
  Memory memory(1 << 20);
  for (size_t bytes = 1; bytes < (size_t{1} << 40); bytes += 1 + (bytes / 7)) {
    Memory fresh(0);
    fresh.allocator.allocate(bytes);
    REQUIRE(fresh.held >= bytes);
    REQUIRE(fresh.held <= bytes + std::max<size_t>(bytes / 8, 511));

    memory.allocator.deallocate(memory.allocator.allocate(bytes), bytes);
    REQUIRE(memory.held <= 1 << 20);
  }
  memory.allocator.trim(0);
  CHECK(memory.held == 0);
}

TEST_CASE("The allocator reuses blocks, and gives up idle ones before it fails") {
  Memory memory(1 << 20, 8192);
  void* block = memory.allocator.allocate(4096);
  memory.allocator.deallocate(block, 4096);
  CHECK(memory.allocator.allocate(4000) == block);
  CHECK(memory.allocator.allocate(8192) == nullptr);
  memory.allocator.deallocate(block, 4000);
  CHECK(memory.allocator.allocate(8192) != nullptr);
}

TEST_CASE("Every float16 widens as in NumPy, and narrowing rounds to the nearest or the even one") {
  const Tensor table = load_npy("all_halves.npy", cpu_device());
  const float* wide = table.data<float>();
  int wrong = 0;
  for (uint32_t bits = 0; bits < 0x10000; ++bits) {
    const auto value = static_cast<float>(std::bit_cast<Float16>(static_cast<uint16_t>(bits)));
    if (std::isnan(wide[bits])) {
      wrong += !std::isnan(value) || !std::isnan(static_cast<float>(Float16(wide[bits])));
      continue;
    }
    wrong += value != wide[bits] || Float16(value).bits != bits;
    if ((bits & 0x7fffU) >= 0x7bff) continue;
    const float tie = (wide[bits] + wide[bits + 1]) / 2;
    wrong += Float16(tie).bits != bits + (bits % 2);
    wrong += Float16(std::nextafter(tie, 0.0F)).bits != bits;
    wrong += Float16(std::nextafter(tie, 2 * tie)).bits != bits + 1;
  }
  CHECK(wrong == 0);
  CHECK(Float16(65519.0F).bits == 0x7bff);
  CHECK(Float16(65520.0F).bits == 0x7c00);
}

TEST_CASE("BFloat16 rounds ties to even, and keeps NaN") {
  CHECK(static_cast<float>(BFloat16(257.0F)) == 256);
  CHECK(static_cast<float>(BFloat16(257.5F)) == 258);
  CHECK(static_cast<float>(BFloat16(259.0F)) == 260);
  CHECK(std::isnan(static_cast<float>(BFloat16(std::bit_cast<float>(0x7f800001U)))));
}

TEST_CASE("Promotion follows MindSpore, in either order") {
  using enum DType;
  for (const auto [a, b, result] : {std::array{Bool, UInt32, UInt32},
                                    {Int8, Int32, Int32},
                                    {UInt8, Int8, Int16},
                                    {UInt8, Int64, Int64},
                                    {Int64, Float16, Float16},
                                    {Float16, BFloat16, Float32},
                                    {Float32, Float64, Float64}}) {
    CHECK(promote("Add", a, b) == result);
    CHECK(promote("Add", b, a) == result);
  }
  CHECK_THROWS_AS(promote("Add", UInt16, Int32), TypeError);
  CHECK_THROWS_AS(promote("Add", Float32, UInt64), TypeError);
}

TEST_CASE("Scalars hold the extremes of 64 bits") {
  CHECK(Scalar(UINT64_MAX).as<uint64_t>() == UINT64_MAX);
  CHECK(Scalar(UINT64_MAX).as<double>() == 0x1p64);
  CHECK(Scalar(INT64_MIN).as<double>() == -0x1p63);
  CHECK(Scalar(-2.9).as<int8_t>() == -2);
}

TEST_CASE("Shapes broadcast, and impossible ones are refused") {
  CHECK(broadcast_shapes("Add", {3, 1, 0}, {4, 1}) == Shape{3, 4, 0});
  CHECK_THROWS_AS(broadcast_shapes("Add", {2}, {3}), ValueError);
  CHECK_THROWS_AS(element_count("Tensor", {-1}), ValueError);
  CHECK_THROWS_AS(element_count("Tensor", {int64_t{1} << 32, int64_t{1} << 32}), ValueError);
  CHECK_THROWS_AS(element_count("Tensor", Shape(kMaxRank + 1, 1)), ValueError);
  CHECK_THROWS_AS(wrap_axes("Sum", {1, -1}, 2), ValueError);
}

TEST_CASE("A tensor knows its layout") {
  const Tensor x = Tensor::empty({2, 3}, DType::Int8, cpu_device());
  const Tensor transposed = x.alias({3, 2}, {1, 3}, 0);
  CHECK((transposed.is_dense() && !transposed.is_contiguous() && !transposed.repeats_elements()));
  CHECK(x.alias({2, 2}, {1, 1}, 0).repeats_elements());
  CHECK(x.alias({2}, {3}, 1).extent() == 4);
  CHECK(x.alias({3}, {1}, 0).overlaps(x.alias({3}, {1}, 2)));
  CHECK_FALSE(x.alias({3}, {1}, 0).overlaps(x.alias({3}, {1}, 3)));
}

TEST_CASE("A snapshot shares memory until a write, and then keeps the old value") {
  const int32_t one = 1;
  const Tensor x = Tensor::from_host(&one, {}, DType::Int32, cpu_device());
  const detail::Snapshot snapshot(x);
  CHECK(snapshot.value().data() == x.data());
  detail::Snapshot::prepare_write(x, [](const Tensor& old) {
    return Tensor::from_host(old.data(), old.shape(), old.dtype(), cpu_device());
  });
  *x.data<int32_t>() = 2;
  CHECK(*snapshot.value().data<int32_t>() == 1);
}

}  // namespace
}  // namespace sporeling
