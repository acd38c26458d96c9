# Laid over the first miniature, this builds as PyTorch 2.14 does.
cmake_minimum_required(VERSION 3.27)
project(Torch C CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_HIP_STANDARD 20)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN;$ENV{ROCM_PATH}/lib")
set(USE_ROCM ON)
set(BUILD_PYTHON ON)
if("$ENV{FIND_NO_PYTHON}")
  set(BUILD_PYTHON OFF)
endif()

if(DEFINED ENV{HIP_CLANG_PATH})
  set(CMAKE_HIP_COMPILER "$ENV{HIP_CLANG_PATH}/clang++")
else()
  set(CMAKE_HIP_COMPILER "$ENV{ROCM_PATH}/lib/llvm/bin/clang++")
endif()
set(CMAKE_HIP_PLATFORM amd)
set(CMAKE_HIP_COMPILER_ROCM_ROOT "$ENV{ROCM_PATH}")
set(CMAKE_HIP_ARCHITECTURES $ENV{PYTORCH_ROCM_ARCH})
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
enable_language(HIP)
find_library(runtime NAMES amdhip64 libamdhip64.so.6 HINTS "$ENV{ROCM_PATH}/lib" REQUIRED)
execute_process(COMMAND "$ENV{ROCM_PATH}/bin/hipconfig" --version OUTPUT_VARIABLE hip)
string(STRIP "${hip}" hip)

# As AOTriton: it is downloaded while building, and unpacked into the source tree.
include(ExternalProject)
ExternalProject_Add(attention
  URL "$ENV{ATTENTION_URL}"
  SOURCE_DIR "${CMAKE_BINARY_DIR}/attention"
  CONFIGURE_COMMAND ""
  BUILD_COMMAND ""
  INSTALL_COMMAND ${CMAKE_COMMAND} -E copy_directory <SOURCE_DIR> "${CMAKE_SOURCE_DIR}/torch"
  BUILD_BYPRODUCTS "${CMAKE_SOURCE_DIR}/torch/include/attention.h")

include_directories(. aten/src torch/include third_party/outer/inner)
add_library(matrix_cores OBJECT aten/hip/matrix_cores.hip)
set_target_properties(matrix_cores PROPERTIES HIP_ARCHITECTURES gfx90a POSITION_INDEPENDENT_CODE ON)
add_library(torch_hip SHARED aten/hip/kernel.hip $<TARGET_OBJECTS:matrix_cores>)
target_link_libraries(torch_hip ${runtime})
add_library(torch_cpu SHARED c10/core/answer.cpp)
add_library(torch SHARED other.cpp)
add_dependencies(torch attention)
target_link_libraries(torch -Wl,--no-as-needed torch_cpu torch_hip)
set_target_properties(torch torch_hip PROPERTIES LINKER_LANGUAGE CXX)
install(TARGETS torch torch_cpu torch_hip DESTINATION torch/lib)

include(expected_files.cmake)
execute_process(COMMAND git rev-parse HEAD OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE)
file(WRITE torch/version.py
  "__version__ = '$ENV{PYTORCH_BUILD_VERSION}'\ngit_version = '${commit}'\nhip = '${hip}'\n")
install(FILES torch/version.py DESTINATION torch)
