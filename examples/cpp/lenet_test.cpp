#include "lenet.h"

#include "sporeling/sporeling.h"
#include "sporeling/testing.h"

using namespace sporeling;
using namespace sporeling::testing;

namespace {

LeNet saved_lenet() {
  LeNet net;
  net.load_state_dict(load_safetensors("lenet.safetensors"));
  return net;
}

}  // namespace

TEST_CASE("LeNet gives the outputs that it gave in Python") {
  const OnDevice scope(GENERATE(devices()));
  CHECK_THAT(saved_lenet()(load_npy("images.npy")), AllClose(load_npy("logits.npy")));
}

TEST_CASE("LeNet's gradients agree with finite differences") {
  const LeNet net = saved_lenet();
  const Tensor image = load_npy("images.npy")[Slice{0, 1}];
  CHECK_THAT(net, HasCorrectGradients({image}, {.weights = net.trainable_params()}));
}

TEST_CASE("A gradient that is off by one percent is caught") {
  const LeNet net = saved_lenet();
  const auto faulty_identity = custom_function(
      "FaultyIdentity", [](const Tensor& x) { return x; },
      [](const Tensor& /*x*/, const Tensor& /*out*/, const Tensor& dout) { return 1.01 * dout; });
  const auto faulty_net = [&](const Tensor& x) { return faulty_identity(net(x)); };
  CHECK_THAT(faulty_net, !HasCorrectGradients({load_npy("images.npy")}));
}

TEST_CASE("LeNet overfits one batch") {
  const OnDevice scope(GENERATE(devices()));
  const LeNet net = saved_lenet();
  const Tensor images = load_npy("images.npy");
  const Tensor labels = tensor({3, 1, 4, 9});
  const nn::CrossEntropyLoss loss_fn;
  const auto loss = [&] { return loss_fn(net(images), labels); };

  nn::Adam optimizer(net.trainable_params());
  const auto gradients = grad(loss, std::nullopt, optimizer.parameters());
  CHECK(item<float>(loss()) > 2);
  for (int step = 0; step < 100; ++step) optimizer(gradients());
  CHECK(item<float>(loss()) < 0.01);
  CHECK_THAT(argmax(net(images), 1), AllClose(labels));
}
