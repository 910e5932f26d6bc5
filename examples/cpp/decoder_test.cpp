#include "decoder.h"

#include "sporeling/sporeling.h"
#include "sporeling/testing.h"

using namespace sporeling;
using namespace sporeling::testing;

namespace {

Decoder saved_decoder() {
  Decoder net;
  net.load_state_dict(load_checkpoint("decoder.ckpt"));
  return net;
}

Tensor tokens() { return tensor({{3, 1, 4, 1, 5, 9}, {2, 7, 1, 8, 2, 8}}); }

/// Of each token, from those before it.
Tensor loss_of(const Decoder& net) {
  const Tensor scores = net(tokens()[{Slice{}, Slice{0, -1}}]);
  return nn::CrossEntropyLoss()(flatten(scores, 0, 1), flatten(tokens()[{Slice{}, Slice{1}}]));
}

void train(const Decoder& net, nn::Optimizer& optimizer, int steps) {
  const auto gradients = grad([&] { return loss_of(net); }, std::nullopt, optimizer.parameters());
  for (int step = 0; step < steps; ++step) optimizer(clip_by_global_norm(gradients()));
}

}  // namespace

TEST_CASE("Each layer of the decoder gives the outputs and gradients that it gave in Python") {
  CHECK_THAT(Decoder(), MatchesGoldenRun("decoder.golden"));
}

TEST_CASE("A wrong scale in the third block is reported as that block's attention") {
  const Decoder net;
  net.layers[2].self_attn.scale *= 1.01;
  const auto found = compare_golden_run(net, "decoder.golden");
  REQUIRE(found);
  CHECK(found->layer == "layers.2.self_attn");
  CHECK(found->tensor == "input 0 of 'layers.2.self_attn.o_proj'");
}

TEST_CASE("A gradient that is off by one percent in the third block is reported as that block") {
  const Decoder net;
  const auto faulty_identity = custom_function(
      "FaultyIdentity", [](const Tensor& x) { return clone(x); },
      [](const Tensor& /*x*/, const Tensor& /*out*/, const Tensor& dout) { return 1.01 * dout; });
  net.layers[2].register_forward_hook([&](const nn::Cell&, TensorSpan, std::span<Tensor> outputs) {
    outputs[0] = faulty_identity(outputs[0]);
  });
  const auto found = compare_golden_run(net, "decoder.golden");
  REQUIRE(found);
  CHECK(found->layer == "layers.2");
}

TEST_CASE("The decoder's gradients agree with finite differences") {
  const Decoder net = saved_decoder();
  CHECK_THAT([&] { return loss_of(net); },
             HasCorrectGradients({.weights = net.trainable_params(), .samples = 4}));
}

TEST_CASE("A token gets the same scores from the caches as with the whole sequence") {
  const Decoder net = saved_decoder();
  std::vector<Cache> caches(net.layers.size());
  const Tensors parts = split(tokens(), {3, 2, 1}, 1);
  Tensors scores;
  for (const Tensor& part : parts) scores.push_back(net(part, std::span(caches)));
  CHECK_THAT(concat(scores, 1), AllClose(net(tokens())));
}

TEST_CASE("A training that is resumed ends where an unbroken one does") {
  const Decoder net = saved_decoder();
  nn::AdamW optimizer(net.trainable_params(), {.lr = 0.02});
  train(net, optimizer, 15);
  TensorDict state = net.state_dict();
  state.merge(optimizer.state_dict());
  save_checkpoint("halfway.ckpt", state);
  train(net, optimizer, 15);

  const Decoder later;
  nn::AdamW resumed(later.trainable_params(), {.lr = 0.02});
  const TensorDict saved = load_checkpoint("halfway.ckpt");
  later.load_state_dict(saved, false);
  resumed.load_state_dict(saved);
  train(later, resumed, 15);
  CHECK_THAT(later(tokens()), AllClose(net(tokens()), {.rtol = 0, .atol = 0}));
  CHECK(later.generate({3}, 5) == std::vector<int64_t>{1, 4, 1, 5, 9});
}

TEST_CASE("The exported model gives the same scores as the port") {
  const mindir::Model exported("decoder.mindir");
  CHECK_THAT(exported({tokens()})[0], AllClose(saved_decoder()(tokens())));
}
