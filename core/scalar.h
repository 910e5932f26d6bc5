#pragma once

#include <bit>
#include <cstring>
#include <type_traits>

#include "sporeling/core/dtype.h"

namespace sporeling {

/// One number on the host, held without loss as a Bool, Int64, UInt64, Float64 or Complex128.
class Scalar {
 public:
  template <class T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::floating_point<T>) {
      dtype_ = DType::Float64;
      real_ = static_cast<double>(value);
    } else {
      integer_ = static_cast<int64_t>(+value);
      if (std::same_as<T, bool>) dtype_ = DType::Bool;
      if (std::is_unsigned_v<T> && integer_ < 0) dtype_ = DType::UInt64;
    }
  }

  static Scalar complex(double real, double imag) {
    Scalar result = real;
    result.dtype_ = DType::Complex128;
    result.integer_ = std::bit_cast<int64_t>(imag);
    return result;
  }

  /// Reads the element of type `dtype` at `address`, in host memory.
  static Scalar load(const void* address, DType dtype) {
    if (is_complex(dtype)) [[unlikely]] {
      return load_complex(address, dtype);
    }
    Scalar result = 0;
    visit_dtype(dtype, [&]<class T>() {
      result = convert<std::conditional_t<std::is_class_v<T>, float, T>>(
          *static_cast<const T*>(address));
    });
    return result;
  }
  void store(void* address, DType dtype) const {
    if (is_complex(dtype)) [[unlikely]] {
      return store_complex(address, dtype);
    }
    visit_dtype(dtype, [&]<class T>() {
      const T value = as<T>();
      std::memcpy(address, &value, sizeof(T));
    });
  }

  DType dtype() const { return dtype_; }
  /// The dtype of a tensor made from this number alone.
  DType default_dtype() const { return dtype_ == DType::Float64 ? DType::Float32 : dtype_; }

  Scalar real() const { return is_complex(dtype_) ? Scalar(real_) : *this; }
  double imag() const { return is_complex(dtype_) ? std::bit_cast<double>(integer_) : 0; }

  /// Throws TypeError for a complex number.
  template <class T>
  T as() const {
    if (dtype_ == DType::Float64) return convert<T>(real_);
    if (is_complex(dtype_)) [[unlikely]] {
      fail_not_real();
    }
    if (dtype_ == DType::UInt64) return convert<T>(static_cast<uint64_t>(integer_));
    return convert<T>(integer_);
  }

 private:
  [[gnu::cold]] static Scalar load_complex(const void* address, DType dtype);
  [[gnu::cold]] void store_complex(void* address, DType dtype) const;
  [[noreturn, gnu::cold]] void fail_not_real() const;

  DType dtype_ = DType::Int64;
  /// For a complex number, the bits of its imaginary part.
  int64_t integer_ = 0;
  double real_ = 0;
};

}  // namespace sporeling
