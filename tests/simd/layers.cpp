// Softmax, norms, sequences and optimizers.
#include "check.h"
#include "sporeling/devices/cpu/simd/normalization/normalization.h"
#include "sporeling/devices/cpu/simd/normalization/softmax.h"
#include "sporeling/devices/cpu/simd/sequence/recurrent.h"
#include "sporeling/devices/cpu/simd/sequence/rotary.h"
#include "sporeling/devices/cpu/simd/updates/optimizer.h"

namespace sporeling::cpu {
namespace {

constexpr int64_t kLines = 5;

template <class E>
void check_softmax(int64_t length, bool by_column) {
  const std::vector<E> x = varied<E>(kLines * length);
  const std::vector<E> g = varied<E>(kLines * length, 2);
  std::vector<E> y(x.size());
  std::vector<E> slopes(x.size());
  const int64_t stride = by_column ? kLines : 1;
  const auto over_line = [&](int64_t i, const auto& term) {
    return sum_over(length, [&](int64_t k) {
      return term((by_column ? i % kLines : i / length * length) + (k * stride));
    });
  };
  const auto log_share = [&](int64_t i) {
    return exact(x[i]) - std::log(over_line(i, [&](int64_t j) { return std::exp(exact(x[j])); }));
  };
  loops<SoftmaxLoops<E>>().forward({kLines, length, stride, true}, x.data(), y.data());
  expect_each("log-softmax", y, log_share);
  loops<SoftmaxLoops<E>>().forward({kLines, length, stride, false}, x.data(), y.data());
  expect_each("softmax", y, [&](int64_t i) { return std::exp(log_share(i)); });
  loops<SoftmaxLoops<E>>().backward({kLines, length, stride, false}, g.data(), y.data(),
                                    slopes.data());
  expect_each("softmax's gradient", slopes, [&](int64_t i) {
    return exact(y[i]) *
           (exact(g[i]) - over_line(i, [&](int64_t j) { return exact(g[j]) * exact(y[j]); }));
  });
}

template <class E, class T = Wide<E>>
void check_norms(int64_t width) {
  const std::vector<E> x = varied<E>(kLines * width);
  const std::vector<T> scale = varied<T>(width, 2);
  const std::vector<T> shift = varied<T>(width, 3);
  std::vector<E> y(x.size());
  std::vector<T> statistics(2 * kLines);
  const auto moment = [&](int64_t i, Exact centre, int power) {
    return sum_over(width,
                    [&](int64_t k) {
                      return std::pow(exact(x[(i / width * width) + k]) - centre, power);
                    }) /
           width;
  };
  const auto scaled = [&](int64_t i, Exact centre) {
    return (exact(x[i]) - centre) / std::sqrt(moment(i, centre, 2) + 0.5) * scale[i % width];
  };
  const auto& norms = loops<NormalizationLoops<E>>();
  norms.normalize_layers(
      {kLines, width, 0.5, x.data(), scale.data(), &statistics[kLines], statistics.data()},
      shift.data(), y.data());
  expect_each("layer norm", y,
              [&](int64_t i) { return scaled(i, moment(i, 0, 1)) + shift[i % width]; });
  norms.divide_layers_by_rms(
      {kLines, width, 0.5, x.data(), scale.data(), nullptr, statistics.data()}, y.data());
  expect_each("RMS norm", y, [&](int64_t i) { return scaled(i, 0); });

  std::vector<double> first(width);
  std::vector<double> second(width);
  norms.sum_channels({kLines, width, width, 1}, x.data(), nullptr, shift.data(), first.data(),
                     second.data());
  expect_each("channels' sums", std::vector<T>(second.begin(), second.end()), [&](int64_t c) {
    return sum_over(kLines,
                    [&](int64_t r) { return std::pow(exact(x[(r * width) + c]) - shift[c], 2); });
  });
}

template <class E>
void check_rotary(int64_t half) {
  const std::array inputs = {varied<E>(2 * half), varied<E>(2 * half, 2), varied<E>(2 * half, 3)};
  const auto& [x, cos, sin] = inputs;
  std::vector<E> y(x.size());
  const auto check = [&](RotaryLoops<E>::Turn turn, int64_t gap) {
    turn(2 * half, x.data(), cos.data(), sin.data(), y.data());
    expect_each("rotary", y, [&](int64_t i) {
      return (exact(x[i]) * exact(cos[i])) +
             (exact(sin[i]) * (i / gap % 2 == 0 ? -exact(x[i + gap]) : exact(x[i - gap])));
    });
  };
  check(loops<RotaryLoops<E>>().halves, half);
  check(loops<RotaryLoops<E>>().neighbours, 1);
}

template <class T>
void check_lstm(int64_t size) {
  const std::array inputs = {varied<T>(4 * size), varied<T>(4 * size, 2), varied<T>(size, 3)};
  std::vector<T> h(size);
  std::vector<T> c(size);
  loops<RecurrentLoops<T>>().lstm({size, inputs[0].data(), inputs[1].data(), inputs[2].data()},
                                  h.data(), c.data());
  const auto term = [&](int64_t gate, int64_t i) {
    return exact(inputs[0][(gate * size) + i]) + inputs[1][(gate * size) + i];
  };
  const auto open = [&](int64_t gate, int64_t i) { return 1 / (1 + std::exp(-term(gate, i))); };
  expect_each("LSTM", h, [&](int64_t i) {
    return open(3, i) *
           std::tanh((open(1, i) * inputs[2][i]) + (open(0, i) * std::tanh(term(2, i))));
  });
}

template <class T>
void check_adam(OptimizerLoops::Step step, int64_t count) {
  const std::array before = {varied<T>(count), varied<T>(count, 2), std::vector<T>(count, 2),
                             varied<T>(count, 3)};
  std::array after = before;
  const std::array<void*, 4> arrays = {after[0].data(), after[1].data(), after[2].data(),
                                       after[3].data()};
  step(arrays.data(), {{0.5, 0.75, 0.875, 0.125, 0.5, 0, 1}}, count);
  expect_each("Adam", after[0], [&](int64_t i) {
    const Exact g = before[3][i];
    return (before[0][i] -
            (((0.75L * before[1][i]) + (g / 4)) / (std::sqrt(1.75 + (g * g / 8)) + 0.125))) /
           2;
  });
}

template <class E>
void check_all_of(int64_t length) {
  check_softmax<E>(length, false);
  check_softmax<E>(length, true);
  check_norms<E>(length);
  check_rotary<E>(length);
}

}  // namespace

void check_layers() {
  for (const int64_t length : kLengths) {
    check_all_of<float>(length);
    check_all_of<double>(length);
    check_all_of<Float16>(length);
    check_all_of<BFloat16>(length);
    check_lstm<float>(length);
    check_lstm<double>(length);
    check_adam<float>(loops<OptimizerLoops>().adam.float32, length);
    check_adam<double>(loops<OptimizerLoops>().adam.float64, length);
  }
}

}  // namespace sporeling::cpu
