#pragma once
// A concept, so that only C++20 compiles this.
template <typename T>
concept Addable = requires(T value) { value + value; };
