# What the audit expects of any torch wheel.
foreach(name lib/libc10 lib/libc10_hip lib/libtorch_python lib/libtorch_global_deps _C.abi3)
  get_filename_component(folder torch/${name} DIRECTORY)
  get_filename_component(file ${name} NAME)
  install(FILES $<TARGET_FILE:torch_cpu> DESTINATION ${folder} RENAME ${file}.so)
endforeach()
foreach(path
    torch/_C/__init__.pyi torch/_C/_VariableFunctions.pyi torch/nn/functional.pyi torch/bin/torch_shm_manager
    torch/testing/_internal/generated/annotated_fn_args.py torch/include/ATen/Config.h
    torch/include/ATen/Functions.h torch/include/ATen/hip/HIPContext.h torch/include/c10/hip/HIPStream.h
    torch/include/c10/macros/cmake_macros.h torch/include/torch/csrc/autograd/generated/variable_factories.h
    torch/share/cmake/Torch/TorchConfig.cmake torchgen/packaged/ATen/native/native_functions.yaml)
  get_filename_component(folder ${path} DIRECTORY)
  get_filename_component(file ${path} NAME)
  install(FILES aten/hip/step.h DESTINATION ${folder} RENAME ${file})
endforeach()
