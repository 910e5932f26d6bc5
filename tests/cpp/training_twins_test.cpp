#include "twins.h"

namespace sporeling::nn {
namespace {

TEST_CASE("Sequence layers have Python's parameters, results and gradients") {
  const auto with_state = [](const auto& layer, TensorSpan x) { return layer(x[0], {x[1], x[2]}); };
  const auto with_masks = [](const MultiheadAttention& layer, TensorSpan x) {
    return layer(x[0], x[1], x[1], {x[2], x[3]});
  };
  check_twins({
      {"rnn", RNN(4, 5, {.has_bias = false, .nonlinearity = "relu"})},
      {"gru", GRU(4, 5, {.num_layers = 2, .bidirectional = true})},
      {"lstm", LSTM(4, 5)},
      {"lstm_deep", LSTM(4, 5, {.num_layers = 2, .batch_first = true, .bidirectional = true}),
       with_state},
      {"rnn_cell", RNNCell(4, 5)},
      {"gru_cell", GRUCell(4, 5)},
      {"lstm_cell", LSTMCell(4, 5), with_state},
      {"attention", MultiheadAttention(4, 2), with_masks},
      {"encoder", TransformerEncoderLayer(4, 2, {.dim_feedforward = 8})},
      {"encoder_norm_first", TransformerEncoderLayer(4, 2, {8, 0.1, "gelu", 1e-5, true, true})},
  });
}

TEST_CASE("Losses have Python's results and gradients") {
  const Tensor weight = tensor({0.5, 1.0, 3.0});
  check_twins({
      {"mse", MSELoss()},
      {"l1", L1Loss("sum")},
      {"smooth_l1", SmoothL1Loss()},
      {"bce_plain", BCELoss({.weight = weight})},
      {"bce", BCEWithLogitsLoss("none")},
      {"bce_weighted",
       BCEWithLogitsLoss({.reduction = "sum", .weight = weight, .pos_weight = weight * 2})},
      {"dice", DiceLoss()},
      {"softmax_loss", SoftmaxCrossEntropyWithLogits()},
      {"sparse_loss", SoftmaxCrossEntropyWithLogits({.sparse = true, .reduction = "mean"})},
      {"cross_entropy", CrossEntropyLoss({.ignore_index = 1, .label_smoothing = 0.2})},
      {"class_weights", CrossEntropyLoss({.weight = weight})},
      {"nll", NLLLoss({.weight = weight})},
      {"ctc", CTCLoss()},
  });
}

TEST_CASE("Optimizers take Python's steps, keep its state, and resume from its checkpoints") {
  const SequentialCell net(Dense(3, 2), LayerNorm(2));
  const Parameters params = net.trainable_params();
  const auto check = [&](const std::string& name, Optimizer&& optimizer) {
    CAPTURE(name);
    const auto take = [&](const char* step) {
      Tensors gradients;
      for (const Parameter& p : params) gradients.push_back(saved(name, step).at(p.name()));
      optimizer(gradients);
    };
    net.load_state_dict(saved(name, "before"));
    take("step0");
    take("step1");
    const TensorDict theirs = load_checkpoint(name + ".ckpt");
    TensorDict ours = optimizer.state_dict();
    ours.merge(net.state_dict());
    for (const auto& [key, expected] : theirs) {
      CAPTURE(key);
      // Python's schedulers keep these, and a file need not have them.
      if (key.find("initial_lr") == std::string::npos)
        CHECK_THAT(ours.at(key), testing::AllClose(expected));
    }
    take("step2");
    check_parameters(name, net);

    net.load_state_dict(theirs, false);
    optimizer.learning_rate *= 2;
    optimizer.load_state_dict(theirs);
    take("step2");
    check_parameters(name, net);
  };
  check("momentum", Momentum(params, 0.1, 0.9, {.weight_decay = 0.2, .loss_scale = 4}));
  check("sgd", SGD(params));
  check("sgd_dampened", SGD(params, {0.2, 0.9, 0.3, 0.1}));
  check("sgd_nesterov", SGD(params, {.momentum = 0.9, .nesterov = true}));
  check("adam", Adam(params));
  check("adam_tuned", Adam(params, {0.1, 0.8, 0.9, 0.01, false, 0.1, 2}));
  check("adam_decay", AdamWeightDecay(params, {.weight_decay = 0.5}));
  check("adamw", AdamW(params));
  check("adamw_tuned", AdamW(params, {0.1, {0, 0.9}, 0.01, 0.2, true}));
  const ParamGroups groups = {{.params = {params[0]}, .weight_decay = 0.3},
                              {.params = {params.begin() + 1, params.end()}, .lr = 0.05}};
  check("adam_groups", Adam(groups, {.weight_decay = 0.1}));
  check("adamw_groups", AdamW(groups, {.lr = 0.1}));
}

}  // namespace
}  // namespace sporeling::nn
