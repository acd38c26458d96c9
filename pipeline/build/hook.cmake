# Read right after PyTorch's project() call (CMAKE_PROJECT_INCLUDE), so that no source needs a patch for it.
include_guard(GLOBAL)

foreach(language C CXX HIP)
  set(CMAKE_${language}_COMPILER_LAUNCHER "${CMAKE_CURRENT_LIST_DIR}/cxx" CACHE STRING "" FORCE)
endforeach()
# Older trees compile GPU code through FindHIP, and not as a language of CMake's.
set(HIP_HIPCC_EXECUTABLE "${CMAKE_CURRENT_LIST_DIR}/hipcc" CACHE FILEPATH "" FORCE)

# Otherwise CMake leaves room in each library for the build folder's path, and its length shows in the wheel.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

macro(torchfork_keep_unset variable access)
  if("${access}" STREQUAL "MODIFIED_ACCESS")
    unset(${variable})
  endif()
endmacro()

# HIP's package sets a normal variable of that name, which would hide ours.
variable_watch(HIP_HIPCC_EXECUTABLE torchfork_keep_unset)

# It goes into a header while configuring, so a later commit would either recompile or show the old id.
variable_watch(COMMIT_SHA torchfork_keep_unset)

if("$ENV{TORCHFORK_UNOPTIMISED}")
  # Each instruction set is another copy of every CPU kernel, and is pointless at -O0.
  foreach(found C_AVX2_FOUND CXX_AVX2_FOUND C_AVX512_FOUND CXX_AVX512_FOUND)
    set(${found} FALSE CACHE BOOL "" FORCE)
  endforeach()
endif()

# PyTorch pins the name mangling of HIP code alone. With a newer clang for the host everything still
# links, and `import torch` then fails on an undefined symbol.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND EXISTS "${CMAKE_SOURCE_DIR}/cmake/Dependencies.cmake")
  file(STRINGS "${CMAKE_SOURCE_DIR}/cmake/Dependencies.cmake" torchfork_abi REGEX "^[^#]*-fclang-abi-compat=")
  if(torchfork_abi MATCHES "-fclang-abi-compat=[0-9]+")
    string(APPEND CMAKE_CXX_FLAGS " ${CMAKE_MATCH_0}")
  endif()
endif()

# A macro, since the conditions read the variables that PyTorch has set by the end.
macro(torchfork_feature name)
  if(${ARGN})
    list(APPEND features ${name})
  endif()
endmacro()

# Left to itself, PyTorch prints one status line for whatever it cannot find, ROCm included, and goes on.
function(torchfork_require_features)
  if(NOT USE_ROCM)
    message(FATAL_ERROR "PyTorch is about to build without ROCm: it found no HIP under $ENV{ROCM_PATH}.")
  endif()
  if(DEFINED BUILD_PYTHON AND NOT BUILD_PYTHON)
    message(FATAL_ERROR "PyTorch is about to build without its Python module. Install that Python's headers.")
  endif()
  set(features "")
  torchfork_feature(rccl USE_DISTRIBUTED AND USE_NCCL AND TARGET __caffe2_nccl)
  torchfork_feature(gloo USE_DISTRIBUTED AND USE_GLOO)
  torchfork_feature(mpi USE_DISTRIBUTED AND USE_MPI)
  torchfork_feature(tensorpipe USE_DISTRIBUTED AND USE_TENSORPIPE)
  torchfork_feature(lapack USE_LAPACK)
  torchfork_feature(openblas BLAS_INFO STREQUAL "open")
  torchfork_feature(mkl CAFFE2_USE_MKL)
  torchfork_feature(magma USE_MAGMA)
  torchfork_feature(openmp USE_OPENMP)
  torchfork_feature(onednn AT_MKLDNN_ENABLED)
  torchfork_feature(fbgemm USE_FBGEMM)
  torchfork_feature(xnnpack USE_XNNPACK)
  torchfork_feature(kineto USE_KINETO)
  torchfork_feature(roctracer USE_KINETO AND NOT LIBKINETO_NOROCTRACER)
  torchfork_feature(numpy USE_NUMPY)
  torchfork_feature(flash-attention USE_FLASH_ATTENTION)
  torchfork_feature(efficient-attention USE_MEM_EFF_ATTENTION)

  set(missing "$ENV{TORCHFORK_REQUIRED_FEATURES}")
  list(REMOVE_ITEM missing ${features} "")
  if(missing)
    list(JOIN missing ", " missing)
    message(FATAL_ERROR "PyTorch is about to build without ${missing}, which the line's features require. "
                        "Add its library to the toolchain, or list it under the toolchain's `lacks`.")
  endif()
  list(JOIN features "\n" lines)
  file(WRITE "${CMAKE_BINARY_DIR}/torchfork-features.txt" "${lines}\n")
endfunction()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL torchfork_require_features)
