#include <cmath>
#include <numbers>

#include "sporeling/sporeling.h"
#include "sporeling/testing.h"

namespace sporeling::nn {
namespace {

using testing::AllClose;
using testing::HasCorrectGradients;

TEST_CASE("Cross-entropy takes class weights and probabilities") {
  // The classes have the probabilities 1/4 and 3/4 in each row.
  const Tensor logits = log(tensor({{1.0, 3.0}, {1.0, 3.0}}));
  const double rare = std::log(4.0);
  const double common = std::log(4.0 / 3);
  const CrossEntropyLoss loss({.weight = tensor({2.0, 1.0})});
  CHECK_THAT(loss(logits, tensor({0, 1})), AllClose(((2 * rare) + common) / 3));
  CHECK_THAT(loss(logits, tensor({{0.5, 0.5}, {0.0, 1.0}})), AllClose((rare + (1.5 * common)) / 2));
  CHECK_THROWS_AS(loss(zeros({1, 3}), tensor({0})), ValueError);
}

TEST_CASE("An infinite logit costs nothing if its label agrees") {
  CHECK_THAT(BCEWithLogitsLoss("none")(tensor({INFINITY, -INFINITY, INFINITY}), tensor({1, 0, 0})),
             AllClose(tensor({0, 0, INFINITY})));
  CHECK_THAT(SoftmaxCrossEntropyWithLogits()(tensor({{0, 0, -INFINITY}}), tensor({{1.0, 0, 0}})),
             AllClose(std::numbers::ln2));
}

TEST_CASE("Half logits with float32 labels give a float32 loss") {
  const Tensor loss = BCEWithLogitsLoss()(zeros({1}, DType::Float16), ones({1}));
  CHECK(loss.dtype() == DType::Float32);
  CHECK_THAT(loss, AllClose(std::numbers::ln2));
  const Tensor halves = zeros({1, 2}, DType::Float16);
  CHECK(SoftmaxCrossEntropyWithLogits()(halves, tensor({{1.0, 0.0}})).dtype() == DType::Float32);
  CHECK(CrossEntropyLoss()(halves, tensor({{1.0, 0.0}})).dtype() == DType::Float32);
}

TEST_CASE("A norm's parameters are not decayed, also when they are passed as members") {
  const LayerNorm norm(1);
  const Dense dense(1, 1, {.weight_init = 1});
  SGD optimizer({norm.gamma, dense.weight}, {.learning_rate = 1, .weight_decay = 0.25});
  optimizer(Tensors{zeros({1}), zeros({1, 1})});
  CHECK_THAT(norm.gamma, AllClose(1));
  CHECK_THAT(dense.weight, AllClose(0.75));
}

TEST_CASE("An optimizer takes each weight once, and keeps wide state for a narrow one") {
  const Parameter weight(cast(ones({1}), DType::Float16), "weight");
  CHECK_THROWS_AS(SGD({weight, weight}), ValueError);
  Adam optimizer({weight}, {.learning_rate = 0.125});
  for (int i = 0; i < 4; ++i) optimizer(Tensors{cast(ones({1}) * 2e-3, DType::Float16)});
  CHECK(std::abs(item(weight).as<double>() - 0.5) < 2e-3);
}

TEST_CASE("Layers in training have correct gradients of two orders") {
  set_seed(0);
  SequentialCell net(
      Conv2d(2, 3, 3), BatchNorm2d(3), [](const Tensor& x) { return flatten(x, 2); },
      TransformerEncoderLayer(4, 2, {.dim_feedforward = 3, .activation = "gelu"}));
  net.set_train();
  const LSTM lstm(4, 2, {.bidirectional = true});
  const auto model = [&](const Tensor& x) { return lstm(net(x)).first; };
  Parameters weights = net.trainable_params();
  for (const Parameter& weight : lstm.trainable_params()) weights.push_back(weight);
  CHECK_THAT(model, HasCorrectGradients({randn({2, 2, 2, 2})},
                                        {.order = 2, .weights = weights, .samples = 4}));
}

TEST_CASE("Initializers have the stated spread") {
  set_seed(0);
  const auto bound = [](const Tensor& x) { return amax(abs(x)); };
  const auto drawn = [](const Initializer& init) {
    return init.parameter({200, 25, 4}, DType::Float32);
  };
  const testing::Tolerance roughly = {.rtol = 0.03, .atol = 0};
  const Dense dense(100, 400);
  CHECK_THAT(stack({bound(dense.weight), bound(dense.bias)}), AllClose(0.1, roughly));
  CHECK_THAT(bound(Conv2d(4, 100, 5).weight), AllClose(0.1, roughly));
  CHECK_THAT(bound(LSTM(50, 25).get_parameters()[0]), AllClose(0.2, roughly));
  CHECK_THAT(bound(drawn(XavierUniform())), AllClose(std::sqrt(6.0 / 900), roughly));
  CHECK_THAT(variance(drawn(HeNormal())), AllClose(0.02, roughly));
  const Embedding embedding(100, 100, {.padding_idx = 3});
  CHECK_THAT(sqrt(variance(embedding.embedding_table)), AllClose(0.01, roughly));
  CHECK_THAT(embedding.embedding_table[3], AllClose(0));
}

TEST_CASE("Dropout drops its share, and only in training") {
  set_seed(0);
  SequentialCell net(Dropout({.keep_prob = 0.8}));
  CHECK_THAT(net(ones({100})), AllClose(1));
  net.set_train();
  CHECK_THAT(mean(cast(net(ones({10000})) == 1.25, DType::Float32)), AllClose(0.8, {.atol = 0.02}));
}

TEST_CASE("Dropout2d drops whole channels") {
  set_seed(0);
  Dropout2d layer(0.2);
  layer.set_train();
  const Tensor y = layer(ones({50, 100, 2, 2}));
  CHECK_THAT(amax(y, {2, 3}), AllClose(amin(y, {2, 3})));
  CHECK_THAT(mean(cast(y == 1.25, DType::Float32)), AllClose(0.8, {.atol = 0.02}));
}

TEST_CASE("An optimizer's state that does not fit changes nothing") {
  const Dense dense(1, 1);
  Adam optimizer(dense.trainable_params());
  TensorDict state = optimizer.state_dict();
  state["global_step"] = tensor({7});
  state["learning_rate"] = tensor(0.5);
  TensorDict lacking = state;
  lacking.erase("moment2.bias");
  CHECK_THROWS_AS(optimizer.load_state_dict(lacking), ValueError);
  CHECK((optimizer.global_step() == 0 && optimizer.learning_rate == 1e-3));
  optimizer.load_state_dict(state);
  CHECK((optimizer.global_step() == 7 && optimizer.learning_rate == 0.5));
  CHECK_THROWS_AS(Adam({dense.weight, Dense(1, 1).weight}).state_dict(), ValueError);
}

struct Tied : Cell {
  Dense& first = add("first", Dense(2, 2, {.weight_init = 1, .bias_init = tensor({1, 2})}));
  Dense& second = add("second", Dense(2, 2, {.has_bias = false}));
  Tied() { second.weight = first.weight; }
};

TEST_CASE("A Cell lists a shared parameter once, and its handles reach the model") {
  const Tied net;
  REQUIRE(net.get_parameters().size() == 2);
  net.get_parameters()[1].set_requires_grad(false);
  CHECK(net.trainable_params().size() == 1);
  net.first.weight *= 3;
  CHECK_THAT(net.second.weight, AllClose(3));
  const Tensors gradients = grad(net.first, std::nullopt, net.get_parameters())(ones({1, 2}));
  CHECK_THAT(gradients[0], AllClose(1));
  CHECK_THAT(gradients[1], AllClose(0));
}

TEST_CASE("A state that does not fit changes nothing") {
  const Tied net;
  const Tensor bias = zeros({2});
  CHECK_THROWS_AS(net.load_state_dict({{"first.bias", bias}}), ValueError);
  CHECK_THROWS_AS(net.load_state_dict({{"first.bias", bias}, {"first.weight", bias}}), ValueError);
  CHECK_THAT(net.first.bias, AllClose(tensor({1, 2})));
  net.load_state_dict({{"first.bias", bias}, {"other", bias}}, false);
  CHECK_THAT(net.first.bias, AllClose(0));
}

TEST_CASE("A value may be rounded as it is loaded, but not wrapped or overflowed") {
  struct Holder : Cell {
    explicit Holder(DType dtype) : x(add("x", Parameter(zeros({1}, dtype), "x", false))) {}
    Parameter& x;
  };
  const auto loaded = [](double value, DType from, DType to) {
    const Holder holder(to);
    holder.load_state_dict({{"x", full({1}, value, from)}});
    return cast(holder.x, DType::Float64);
  };
  CHECK_THAT(loaded(2049, DType::Float32, DType::Float16), AllClose(2048));
  CHECK_THAT(loaded(-128, DType::Int64, DType::Int8), AllClose(-128));
  CHECK_THROWS_AS(loaded(70000, DType::Float32, DType::Float16), ValueError);
  CHECK_THROWS_AS(loaded(128, DType::Int64, DType::Int8), ValueError);
  CHECK_THROWS_AS(loaded(-1, DType::Int8, DType::UInt8), ValueError);
  CHECK_THROWS_AS(loaded(0.5, DType::Float32, DType::Int32), ValueError);
  CHECK_THROWS_AS(loaded(0x1p31, DType::Float32, DType::Int32), ValueError);
}

TEST_CASE("A Cell can load its own parameters under each other's names") {
  const LayerNorm norm(1);
  norm.load_state_dict({{"beta", norm.gamma}, {"gamma", norm.beta}});
  CHECK_THAT(concat({norm.beta, norm.gamma}), AllClose(tensor({1, 0})));
}

TEST_CASE("A query that sees no key takes nothing from the values") {
  const MultiheadAttention layer(4, 2, {.has_bias = false});
  const Tensor x = ones({3, 1, 4});
  const auto [y, weights] = layer(x, x, x, {.key_padding_mask = ones({1, 3}, DType::Bool)});
  CHECK_THAT(y, AllClose(zeros({3, 1, 4})));
  CHECK_THAT(weights, AllClose(zeros({1, 3, 3})));
}

TEST_CASE("Bad settings and inputs are refused") {
  CHECK_THROWS_AS(Dense(0, 1), ValueError);
  CHECK_THROWS_AS(Dense(2, 2, {.weight_init = ones({3})}), ValueError);
  CHECK_THROWS_AS(Conv2d(2, 2, 3, {.padding = 1}), ValueError);
  CHECK_THROWS_AS(Conv2d(2, 3, 3, {.group = 2}), ValueError);
  CHECK_THROWS_AS(MaxPool2d(2, 2, {.pad_mode = "full"}), ValueError);
  CHECK_THROWS_AS(BatchNorm2d(2)(ones({2, 2})), ValueError);
  CHECK_THROWS_AS(LayerNorm(1)(ones({2, 2})), ValueError);
  CHECK_THROWS_AS(LSTM(2, 2)(ones({1, 1, 2}), {ones({1, 2}), {}}), ValueError);
  CHECK_THROWS_AS(LSTM(2, 2)(ones({0, 1, 2})), ValueError);
  CHECK_THROWS_AS(GRU(2, 2)(ones({1, 1, 2}), {}, ones({1})), TypeError);
  CHECK_THROWS_AS(GRU(2, 2, {.nonlinearity = "relu"}), ValueError);
  CHECK_THROWS_AS(GroupNorm(2, 3), ValueError);
  CHECK_THROWS_AS(Conv1d(2, 2, 3)(ones({1, 2, 3, 3})), ValueError);
  CHECK_THROWS_AS(Conv2dTranspose(2, 2, 3, {.output_padding = 1}), ValueError);
  CHECK_THROWS_AS(Upsample({.size = {2}, .mode = "bilinear"})(ones({1, 1, 3})), ValueError);
  CHECK_THROWS_AS(AdamW(Tied().trainable_params(), {.betas = {0.9, 1}}), ValueError);
  CHECK_THROWS_AS(MultiheadAttention(4, 3), ValueError);
  CHECK_THROWS_AS(Embedding(0, 3), ValueError);
  CHECK_THROWS_AS(Dropout({.p = 1}), ValueError);
  CHECK_THROWS_AS(SoftmaxCrossEntropyWithLogits()(ones({2, 2}), tensor({0, 1})), ValueError);
  CHECK_THROWS_AS(MSELoss("max"), ValueError);
  CHECK_THROWS_AS(Adam(Tied().trainable_params())(Tensors{ones({2, 2})}), ValueError);
  CHECK_THROWS_AS(SGD(Tied().trainable_params(), {.nesterov = true}), ValueError);
}

}  // namespace
}  // namespace sporeling::nn
