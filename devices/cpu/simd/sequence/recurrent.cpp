#include "sporeling/devices/cpu/simd/sequence/recurrent.h"

#include "sporeling/devices/cpu/simd/machinery/math.h"

namespace sporeling::cpu {
namespace {

/// The values inside a step, for one vector of cells.
template <class T>
struct Cells {
  Vector<T> admit, forget, fresh, emit, c, next_c, squashed;
};

/// Calls `body(cells, position, lanes)` for each vector of the row. Each function gets a short loop
/// of its own, as the processor cannot overlap the iterations of one that holds all five.
template <class T, class Body>
void for_each_cells(const LstmRow<T>& row, const Body& body) {
  constexpr int64_t kBlock = 16;
  std::array<Cells<T>, kBlock> block;
  for (int64_t start = 0; start < row.size; start += kBlock * kLanes<T>) {
    const auto pass = [&](const auto& step) {
      const int64_t stop = std::min(row.size, start + (kBlock * kLanes<T>));
      Cells<T>* cells = block.data();
      for (int64_t i = start; i < stop; i += kLanes<T>) {
        step(*cells++, i, std::min(stop - i, kLanes<T>));
      }
    };
    const auto gate = [&](int64_t k, int64_t i, int64_t lanes) {
      const int64_t at = (k * row.size) + i;
      __builtin_prefetch(row.from_x + at + (4 * row.size));
      return load(row.from_x + at, lanes) + load(row.from_h + at, lanes);
    };
    pass([&](auto& v, int64_t i, int64_t lanes) { v.admit = math::sigmoid(gate(0, i, lanes)); });
    pass([&](auto& v, int64_t i, int64_t lanes) { v.forget = math::sigmoid(gate(1, i, lanes)); });
    pass([&](auto& v, int64_t i, int64_t lanes) { v.fresh = math::tanh(gate(2, i, lanes)); });
    pass([&](auto& v, int64_t i, int64_t lanes) { v.emit = math::sigmoid(gate(3, i, lanes)); });
    pass([&](auto& v, int64_t i, int64_t lanes) {
      v.c = load(row.c + i, lanes);
      v.next_c = (v.forget * v.c) + (v.admit * v.fresh);
      v.squashed = math::tanh(v.next_c);
    });
    pass(body);
  }
}

template <class T>
[[gnu::flatten]] void lstm(const LstmRow<T>& row, T* next_h, T* next_c) {
  for_each_cells(row, [=](const Cells<T>& v, int64_t i, int64_t lanes) {
    store(next_h + i, v.emit * v.squashed, lanes);
    store(next_c + i, v.next_c, lanes);
  });
}

template <class T>
[[gnu::flatten]] void lstm_gradient(const LstmRow<T>& row, const T* of_next_h, const T* of_next_c,
                                    T* of_gates, T* of_c) {
  const Vector<T> one(1);
  for_each_cells(row, [=](const Cells<T>& v, int64_t i, int64_t lanes) {
    const Vector<T> of_output = load(of_next_h + i, lanes) * v.emit;
    const Vector<T> g =
        load(of_next_c + i, lanes) + (of_output * (one - (v.squashed * v.squashed)));
    store(of_gates + i, g * v.fresh * v.admit * (one - v.admit), lanes);
    store(of_gates + row.size + i, g * v.c * v.forget * (one - v.forget), lanes);
    store(of_gates + (2 * row.size) + i, g * v.admit * (one - (v.fresh * v.fresh)), lanes);
    store(of_gates + (3 * row.size) + i, of_output * v.squashed * (one - v.emit), lanes);
    store(of_c + i, g * v.forget, lanes);
  });
}

template <class T>
constexpr RecurrentLoops<T> kLoops = {lstm<T>, lstm_gradient<T>};

}  // namespace

template <>
const RecurrentLoops<float>& loops_for<RecurrentLoops<float>, kCompiledIsa>() {
  return kLoops<float>;
}

template <>
const RecurrentLoops<double>& loops_for<RecurrentLoops<double>, kCompiledIsa>() {
  return kLoops<double>;
}

}  // namespace sporeling::cpu
