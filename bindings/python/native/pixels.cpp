// What the image transforms do to NumPy arrays (count, height, width, channels).

#include "sporeling/devices/cpu/simd/vision/pixels.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <optional>

#include "bind.h"
#include "jpeg.h"
#include "sporeling/core/mode.h"

namespace sporeling::python {
namespace {

namespace py = pybind11;
using cpu::ByteLoops;
using cpu::Level;
using cpu::loops;
using cpu::PixelLoops;

template <class T>
using Dense = py::array_t<T, py::array::c_style | py::array::forcecast>;

void require(bool holds, const char* rule) {
  if (!holds) throw ValueError(rule);
}

bool is_among(int64_t value, std::initializer_list<int64_t> choices) {
  return std::ranges::find(choices, value) != choices.end();
}

/// Lets other threads run during `work`, unless it is too short to pay for handing over.
template <class Work>
void unlocked(int64_t values, Work work) {
  constexpr int64_t kFewValues = 1 << 15;
  if (values < kFewValues) return work();
  detail::host_hooks.run_unlocked([](void* state) { (*static_cast<Work*>(state))(); }, &work);
}

/// A stack of images, which is copied only if the values within a row are not adjacent.
class Stack {
 public:
  explicit Stack(py::array given) : array_(std::move(given)) {
    require(array_.ndim() == 4 && array_.size() > 0, "images must have four axes, none empty");
    const py::ssize_t size = array_.itemsize();
    const bool has_rows = (channels() == 1 || array_.strides(3) == size) &&
                          (width() == 1 || array_.strides(2) == channels() * size);
    if (!has_rows || (array_.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_) == 0) {
      array_ = array_.attr("copy")();
    }
  }

  int64_t height() const { return array_.shape(1); }
  int64_t width() const { return array_.shape(2); }
  int64_t channels() const { return array_.shape(3); }

  py::array result(int64_t height, int64_t width, int64_t channels) const {
    return {array_.dtype(), std::vector<py::ssize_t>{array_.shape(0), height, width, channels}};
  }

  /// Calls `body(image, its place in result)`, with the images read as elements of type `T`.
  template <class T, class Body>
  py::array each(py::array result, const Body& body) const {
    const auto size = static_cast<int64_t>(sizeof(T));
    const auto* from = static_cast<const std::byte*>(array_.data());
    auto* to = static_cast<std::byte*>(result.mutable_data());
    cpu::Image<T> image{nullptr, height(), width(), channels() * array_.itemsize() / size,
                        array_.strides(1) / size};
    const std::array<int64_t, 3> steps = {array_.shape(0), array_.strides(0), result.strides(0)};
    unlocked(std::max(array_.size(), result.size()), [&] {
      for (int64_t i = 0; i < steps[0]; ++i) {
        image.data = reinterpret_cast<const T*>(from + (i * steps[1]));
        body(image, reinterpret_cast<T*>(to + (i * steps[2])));
      }
    });
    return result;
  }

 private:
  py::array array_;
};

template <class T>
bool holds(const py::array& array) {
  return py::isinstance<py::array_t<T>>(array);
}

template <class Body>
py::array by_type(const py::array& images, const Body& body) {
  if (holds<uint8_t>(images)) return body(Stack(images), uint8_t{});
  if (holds<float>(images)) return body(Stack(images), float{});
  require(holds<double>(images), "images must be uint8, float32 or float64");
  return body(Stack(images), double{});
}

template <class T>
py::array zeros(const std::vector<py::ssize_t>& shape) {
  Dense<T> result(shape);
  std::fill_n(result.mutable_data(), result.size(), 0);
  return result;
}

const int32_t* places(const Dense<int32_t>& given, int64_t size) {
  const auto is_inside = [size](int32_t place) { return place >= 0 && place < size; };
  require(std::all_of(given.data(), given.data() + given.size(), is_inside),
          "positions must lie inside the image");
  return given.data();
}

template <class T>
cpu::Taps<T> taps(const Dense<int32_t>& sources, const Dense<Level<T>>& weights, int64_t size) {
  require(sources.ndim() == 2 && sources.size() == weights.size(), "each tap needs a weight");
  return {sources.shape(0), sources.shape(1), places(sources, size), weights.data()};
}

py::array filter(const py::array& images, const Dense<int32_t>& rows, const py::array& down,
                 const Dense<int32_t>& columns, const py::array& across) {
  return by_type(images, [&]<class T>(const Stack& stack, T) {
    const std::array<Dense<Level<T>>, 2> weights = {down, across};
    const auto first = taps<T>(rows, weights[0], stack.height());
    const auto second = taps<T>(columns, weights[1], stack.width());
    return stack.each<T>(
        stack.result(first.outputs, second.outputs, stack.channels()),
        [&](const auto& x, T* y) { loops<PixelLoops<T>>().filter(x, first, second, y); });
  });
}

py::array mix(const py::array& images, const py::object& given) {
  return by_type(images, [&]<class T>(const Stack& stack, T) {
    const Dense<Level<T>> matrix(given);
    require(matrix.ndim() == 2 && matrix.shape(1) == stack.channels() + 1 &&
                is_among(matrix.shape(0), {1, 3}) && is_among(stack.channels(), {1, 3, 4}),
            "the matrix must fit the image, and make 1 or 3 channels from 1, 3 or 4");
    const int64_t channels = matrix.shape(0);
    return stack.each<T>(stack.result(stack.height(), stack.width(), channels),
                         [&, weights = matrix.data()](const auto& x, T* y) {
                           loops<PixelLoops<T>>().mix(x, weights, channels, y);
                         });
  });
}

py::array arrange(const py::array& images, int64_t channels, bool swaps, double opaque) {
  return by_type(images, [&]<class T>(const Stack& stack, T) {
    require(is_among(channels, {3, 4}) && is_among(stack.channels(), {1, 3, 4}),
            "1, 3 or 4 channels can be arranged as 3 or 4");
    return stack.each<T>(stack.result(stack.height(), stack.width(), channels),
                         [&](const auto& x, T* y) {
                           loops<PixelLoops<T>>().arrange(x, channels, swaps, opaque, y);
                         });
  });
}

py::array sums(const py::array& images) {
  return by_type(images, [&]<class T>(const Stack& stack, T) {
    return stack.each<T>(
        zeros<double>({images.shape(0), stack.channels()}),
        [](const auto& x, T* y) { loops<PixelLoops<T>>().sum(x, reinterpret_cast<double*>(y)); });
  });
}

py::array turn_hue(const py::array& images, double turn) {
  return by_type(images, [&]<class T>(const Stack& stack, T) {
    require(stack.channels() == 3, "a hue needs three channels");
    return stack.each<T>(stack.result(stack.height(), stack.width(), 3), [&](const auto& x, T* y) {
      loops<PixelLoops<T>>().turn_hue(x, turn - std::floor(turn), y);
    });
  });
}

py::array warp(const py::array& images, const Dense<double>& back, int64_t taps,
               const py::object& surround, int64_t height, int64_t width) {
  return by_type(images, [&]<class T>(const Stack& stack, T) {
    const Dense<Level<T>> fill(surround);
    require(back.size() == 9 && fill.size() == stack.channels() && is_among(taps, {1, 2, 4}),
            "a warp needs a 3 x 3 matrix, a fill for each channel, and 1, 2 or 4 taps");
    require(std::max(stack.height(), stack.width()) < 1 << 30, "a side must be below 2**30");
    return stack.each<T>(stack.result(height, width, stack.channels()),
                         [&, matrix = back.data(), pixel = fill.data()](const auto& x, T* y) {
                           loops<PixelLoops<T>>().warp(x, matrix, taps, pixel, height, width, y);
                         });
  });
}

py::array pick(const py::array& images, const Dense<int32_t>& rows, const Dense<int32_t>& columns) {
  require(!images.dtype().attr("hasobject").cast<bool>(), "images must hold plain values");
  const Stack stack(images);
  const int32_t* down = places(rows, stack.height());
  const int32_t* across = places(columns, stack.width());
  const int64_t height = rows.size();
  const int64_t width = columns.size();
  return stack.each<uint8_t>(stack.result(height, width, stack.channels()),
                             [&](const auto& x, uint8_t* y) {
                               loops<ByteLoops>().pick(x, down, height, across, width, y);
                             });
}

void look_up(const py::array& images, const py::array& table, const py::array& result) {
  const Stack stack(images);
  const int64_t size = table.itemsize();
  require(holds<uint8_t>(images) && table.size() == 256 * stack.channels() &&
              (table.flags() & py::array::c_style) != 0 && size > 0 && 8 % size == 0,
          "a table needs 256 numbers for each channel of bytes");
  require(result.dtype().equal(table.dtype()) && result.ndim() == 4 &&
              std::equal(images.shape(), images.shape() + 4, result.shape()),
          "the result needs the images' shape and the table's dtype");
  const std::array<int64_t, 3> strides = {result.strides(1) / size, result.strides(2) / size,
                                          result.strides(3) / size};
  stack.each<uint8_t>(result, [&, entries = table.data()](const auto& x, uint8_t* y) {
    loops<ByteLoops>().look_up(x, entries, size, strides, y);
  });
}

py::array histograms(const py::array& images) {
  require(holds<uint8_t>(images), "a histogram counts bytes");
  const Stack stack(images);
  const py::array counts = zeros<int64_t>({images.shape(0), stack.channels(), 256});
  return stack.each<uint8_t>(counts, [](const auto& x, uint8_t* y) {
    loops<ByteLoops>().count(x, reinterpret_cast<int64_t*>(y));
  });
}

std::span<const uint8_t> bytes_of(const Dense<uint8_t>& file) {
  return {file.data(), static_cast<size_t>(file.size())};
}

std::optional<std::pair<int64_t, int64_t>> jpeg_size(const Dense<uint8_t>& file) {
  if (file.size() < 2 || file.data()[0] != 0xFF || file.data()[1] != 0xD8) return std::nullopt;
  const JpegReader reader(bytes_of(file));
  if (reader.is_lossless()) return std::nullopt;
  return std::pair(reader.height(), reader.width());
}

py::array decode_jpeg(const Dense<uint8_t>& file, int64_t top, int64_t left, int64_t height,
                      int64_t width) {
  JpegReader reader(bytes_of(file));
  require(top >= 0 && left >= 0 && height > 0 && width > 0 && height <= reader.height() - top &&
              width <= reader.width() - left,
          "the box must lie inside the image");
  Dense<uint8_t> pixels({height, width, int64_t{3}});
  uint8_t* to = pixels.mutable_data();
  // The rows above the box are decoded in part, and a pixel costs more than in any other loop.
  unlocked(8 * (top + height) * reader.width(), [&] { reader.read(top, left, height, width, to); });
  return pixels;
}

}  // namespace

void bind_pixels(PyObject* handle) {
  auto module = py::reinterpret_borrow<py::module_>(handle);
  module.def("filter_pixels", filter);
  module.def("mix_channels", mix);
  module.def("arrange_channels", arrange);
  module.def("sum_channels", sums);
  module.def("turn_hue", turn_hue);
  module.def("warp_pixels", warp);
  module.def("pick_pixels", pick);
  module.def("look_up_levels", look_up);
  module.def("count_levels", histograms);
  module.def("jpeg_size", jpeg_size);
  module.def("decode_jpeg", decode_jpeg);
}

}  // namespace sporeling::python
