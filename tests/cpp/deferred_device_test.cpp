// A device that is as awkward as the Device interface allows: the host cannot read its memory, and
// nothing runs until a value is read. It borrows the CPU's kernels.

#include <sys/mman.h>

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <map>

#include "sporeling/autograd/query.h"
#include "sporeling/ops/ops.h"

namespace sporeling {
namespace {

class DeferredDevice final : public Device {
 public:
  DeferredDevice() : Device(DeviceKind::Custom, "Deferred") {}

  void* allocate(size_t bytes) override {
    void* block = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    contents_[block].resize(bytes, std::byte{0xff});
    return block;
  }
  void deallocate(void* block, size_t bytes) noexcept override {
    queue.emplace_back([=, this] {
      contents_.erase(block);
      munmap(block, bytes);
    });
  }
  void upload(void* block, size_t offset, const void* host, size_t bytes) override {
    const auto* first = static_cast<const std::byte*>(host);
    queue.emplace_back([=, this, staged = std::vector(first, first + bytes)] {
      std::ranges::copy(staged, contents_.at(block).data() + offset);
    });
  }
  void download(void* host, const void* block, size_t offset, size_t bytes) override {
    synchronize();
    std::memcpy(host, contents_.at(block).data() + offset, bytes);
  }
  void synchronize() override {
    ++waits;
    const NoGrad unrecorded;
    for (const auto& task : std::exchange(queue, {})) task();
  }

  /// A CPU tensor on the memory behind `x`, which does not keep that memory alive.
  Tensor behind(const Tensor& x) {
    if (x.is_literal()) return x;
    std::byte* first = contents_.at(x.storage().data).data() + (x.offset() * item_size(x.dtype()));
    return Tensor::borrow(first, x.shape(), x.strides(), x.dtype(), nullptr);
  }

  std::vector<std::function<void()>> queue;
  int waits = 0;

 private:
  std::map<const void*, std::vector<std::byte>> contents_;
};

template <class Attributes>
void defer(KernelCall& call) {
  auto& device = static_cast<DeferredDevice&>(call.device);
  while (call.outputs.size() < call.specs.size()) call.allocate();
  Tensors inputs;
  Tensors outputs;
  for (const Tensor& x : call.inputs) inputs.push_back(device.behind(x));
  for (const Tensor& x : call.outputs) outputs.push_back(device.behind(x));
  device.queue.emplace_back([=, op = static_cast<const OpKey*>(call.kernel_data),
                             specs = call.specs,
                             attributes = *static_cast<const Attributes*>(call.attributes)] {
    const Kernel& kernel = op->kernel(DeviceKind::Cpu);
    KernelCall on_cpu{op->name, &attributes, kernel.data, cpu_device(), inputs, specs, {}};
    kernel.run(on_cpu);
    for (size_t i = 0; i < outputs.size(); ++i) copy_into(outputs[i], on_cpu.outputs[i]);
  });
}

template <class... Ops>
void defer_ops() {
  (register_kernel(detail::definition<Ops>, DeviceKind::Custom,
                   {.run = defer<Ops>, .data = static_cast<OpKey*>(&detail::definition<Ops>)}),
   ...);
}

DeferredDevice& deferred_device() {
  static DeferredDevice* const device = [] {
    cpu_device();
    defer_ops<op::Copy, op::Cast, op::Conv, op::ConvInputGrad, op::ConvWeightGrad, op::MaxPool,
              op::MaxPoolGrad, op::MatMul, op::Softmax, op::SoftmaxGrad, op::Gather, op::Scatter,
              op::Sum, op::Mean, op::MomentumStep>();
    for (OpKey* key : {&op::kAdd, &op::kDiv, &op::kNeg, &op::kRelu, &op::kReluGrad}) {
      register_kernel(*key, DeviceKind::Custom, {.run = defer<op::ElementwiseTypes>, .data = key});
    }
    return new DeferredDevice;
  }();
  return *device;
}

Tensor lenet_loss(const Tensors& w, const Tensor& images, const Tensor& labels) {
  Tensor x = max_pool(relu(convolution(images, w[0])), {2}, {.stride = {2}});
  x = max_pool(relu(convolution(x, w[1])), {2}, {.stride = {2}});
  x = relu(linear(flatten(x, 1), w[2], w[3]));
  x = relu(linear(x, w[4], w[5]));
  return mean(cross_entropy(linear(x, w[6], w[7]), labels));
}

/// The weights after two steps of training, and then the last loss.
Tensors train_lenet(Device& device) {
  Generator generator(7);
  const auto draw = [&](const Shape& shape, Distribution distribution, Scalar spread, DType dtype) {
    return to_device(random(distribution, shape, 0, spread, dtype, generator.next(), cpu_device()),
                     device);
  };
  Tensors weights;
  Tensors moments;
  for (const Shape& shape : std::vector<Shape>{
           {6, 1, 5, 5}, {16, 6, 5, 5}, {120, 400}, {120}, {84, 120}, {84}, {10, 84}, {10}}) {
    weights.push_back(draw(shape, Distribution::Normal, 0.1, DType::Float32));
    moments.push_back(zeros_like(weights.back()));
  }
  const Tensor images = draw({4, 1, 32, 32}, Distribution::Normal, 1, DType::Float32);
  const Tensor labels = draw({4}, Distribution::Integers, 10, DType::Int32);
  Tensor loss;
  for (int step = 0; step < 2; ++step) {
    autograd::Query query;
    for (const Tensor& weight : weights) query.add_weight(weight);
    loss = lenet_loss(weights, images, labels);
    query.finish({&loss, 1});
    momentum_step(weights, moments, query.gradients(), {.rate = 0.01, .momentum = 0.9});
  }
  weights.push_back(loss);
  return weights;
}

TEST_CASE("LeNet trains on a device that defers its work and hides its memory") {
  DeferredDevice& device = deferred_device();
  const auto fallbacks = cpu_fallback_counts();
  const int waits = device.waits;
  const Tensors results = train_lenet(device);
  CHECK(device.waits == waits);
  CHECK(cpu_fallback_counts() == fallbacks);

  const Tensors expected = train_lenet(cpu_device());
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor error = amax(abs(to_device(results[i], cpu_device()) - expected[i]));
    CHECK(item(error).as<double>() < 1e-5);
  }
}

TEST_CASE("An op without a kernel runs on the CPU, and mixed devices are refused") {
  const Tensor x = full({2}, 1, DType::Float32, deferred_device());
  const int64_t before = cpu_fallback_counts()["Exp"];
  const Tensor y = exp(x);
  CHECK(&y.device() == &deferred_device());
  CHECK(std::abs(item(sum(y)).as<double>() - (2 * std::exp(1))) < 1e-5);
  CHECK(cpu_fallback_counts()["Exp"] == before + 1);
  CHECK_THROWS_AS(x + ones({2}, DType::Float32, cpu_device()), Error);
}

}  // namespace
}  // namespace sporeling
