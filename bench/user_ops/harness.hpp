// What the files in ops/ share. Each holds an op as a user would first write it, then its check, then its cases.
// The ops are not tuned: when one is slow, the library is what should change.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>
#include <weft/executor.hpp>
#include <weft/view.hpp>

namespace user_ops {

using bf16 = __nv_bfloat16;
using i64 = std::int64_t;
template <class T>
using in = weft::view<const T>;
template <class T>
using out = weft::view<T>;

#ifdef USER_OPS_ON_HOST
using executor = weft::host;
#else
using executor = weft::gpu;
#endif

extern executor on;

void* random_elements(weft::dtype type, i64 count, double low, double high);

/// A row-major tensor in the executor's memory, which lasts until the next case starts. Its elements are drawn from
/// [low, high). Integers are rounded toward zero, and a bool is true from 1 up.
template <class T>
weft::view<T> tensor(const weft::dims& shape, double low = -1.5, double high = 1.5) {
  const i64 count = weft::view<T>{nullptr, shape}.size();
  return {static_cast<T*>(random_elements(weft::dtype_of<T>, count, low, high)), shape};
}

using values = std::vector<double>;

/// The elements of a row-major tensor, once the ops before have finished.
values read(const weft::any_const_view& dense);

struct tolerance {
  double relative;
  double absolute;
};

/// Throws unless each element of the row-major tensor `got` is within the sum of both tolerances of `wanted`.
void expect(const std::string& what, const weft::any_const_view& got, const values& wanted, tolerance allowed);

/// An op bound to its own tensors. `check` reads the inputs, runs the op, and compares the outputs with a plain loop.
struct job {
  std::function<void()> run;
  std::function<void()> check;
};

struct checked_case {
  std::string name;
  std::function<job()> make;
};

struct timed_case {
  std::string name;
  i64 bytes;  ///< What the op must read and write, which is what the floor moves.
  std::function<job()> make;
  bool in_summary = true;  ///< False where the op, as written, needs a second pass or many launches.
};

struct cases {
  std::vector<checked_case> checked;
  std::vector<timed_case> timed;
};

/// A constant of this type adds an op's cases to the program.
struct registration {
  explicit registration(cases (*list)());
};

/// For example "stencil_64x64".
std::string with_shape(const std::string& name, const weft::dims& shape);

}  // namespace user_ops
