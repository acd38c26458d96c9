# ROCm 7.2 as Debian packages it for amd64. `torchfork lock` updates this file.
format: 1
packages:
  - name: hipcc
    version: 7.2.4+dfsg-1~exp1
    sha256: e6b040fc66993b1fbb78c38cd0a514af89e71c03f08a27b56013e8d97ab6799b
  - name: libamd-comgr-dev
    version: 7.2.4+dfsg-1~exp1
    sha256: 0e0d38c9b55997aee31f8ecdf66681528f3fe560d876ed9b53b093f1b5b242e5
  - name: libamd-comgr3
    version: 7.2.4+dfsg-1~exp1
    sha256: 798c4b99a029dfc1c6e7b8eea794723308211d72d4e1364c0635118999eec089
  - name: libamdhip64-7
    version: 7.2.4-1~exp2
    sha256: 265743c8647c0200b014062d3fdcea617c1b7c87a214f666a86dc1da8dd53192
  - name: libamdhip64-dev
    version: 7.2.4-1~exp2
    sha256: 28ae316c5be2d33b53fae8f2151e76a758f84aa3493abafeaef935e49cc5ba07
  - name: libhipblas-common-dev
    version: 7.2.4-1~exp1
    sha256: a7f9107281594a3d182c86b9fb151fb809899ce1038b36bba57ae33cd01cc69f
  - name: libhipblas-dev
    version: 7.2.4-1~exp1
    sha256: 3c2f5318a725bcd851856ce1e9a4dacc586a0b342aa0e11d6ff8901882f7706e
  - name: libhipblas3
    version: 7.2.4-1~exp1
    sha256: 531e590e6d8ac4ea42b4840276867beb4c3fb8b06862589e27ea9eef86129fbd
  - name: libhipblaslt-dev
    version: 7.2.4+dfsg-1~exp1
    sha256: cbf7ce9b6b9c1357a37b8d6b5bfc23247007f1890595788d3f0b9876fe5ef2cb
  - name: libhipblaslt1
    version: 7.2.4+dfsg-1~exp1
    sha256: 069f1fd323ad98ffd49049892024ef7a24697df9ffb6b874cfdfa70958cfdb06
  - name: libhipcub-dev
    version: 7.2.4-1~exp1
    sha256: a32723c857d3e7d1ac7efcb20cd9405f3f6bb52ed9e63b2515eb3a17d868c341
  - name: libhipfft-dev
    version: 7.2.4-1~exp1
    sha256: 6b9eb053c1cf6d66a4e582b7911c7d9085e0caa9219ad98bb2931c798f465059
  - name: libhipfft0
    version: 7.2.4-1~exp1
    sha256: fb9289170ded98fc9d473929783f5adfb9a14029a5c4a9d7e68adc13d436a86d
  - name: libhipfftw0
    version: 7.2.4-1~exp1
    sha256: f9e7a344a214601ff162308d43d03bea691bdc0819726772b6dcd0a3035be83b
  - name: libhiprand-dev
    version: 7.2.4-1~exp1
    sha256: 87a39db5642fbe40508e4837b9ff63b16f3f4882a0b3eac4b8d10f914f4d19a7
  - name: libhiprand1
    version: 7.2.4-1~exp1
    sha256: ffe4c8c43dbc86ffea84123a263aa667255c93253639edf4ab2101b74ef73b0c
  - name: libhiprtc-builtins7
    version: 7.2.4-1~exp2
    sha256: 2101eea1ef806012c134436b4d5db799b267d14ee99b5d16fc97f8d8a53ab843
  - name: libhiprtc7
    version: 7.2.4-1~exp2
    sha256: 85b88195e47ac59c640bc57e3623030363cbedf4f145bc4fcaba88d7087a6038
  - name: libhipsolver-dev
    version: 7.2.4-1~exp1
    sha256: f964429eabebf17fe7e1f04039c7c4217e6a5e92e0d02f957b74f2adf2e254bc
  - name: libhipsolver-fortran1
    version: 7.2.4-1~exp1
    sha256: e6651213d1fe9560727a3a2bd522fd172ce3b6aed6a47295b24683172604a515
  - name: libhipsolver1
    version: 7.2.4-1~exp1
    sha256: 140196e1838b17f7503cd7415e74dbc0074629b471b61590ebd22fc677b68c86
  - name: libhipsparse-dev
    version: 7.2.4-1~exp1
    sha256: 234d41c0f32a6a2d875264396502061ef0639e8842ade4003895bf891a5797cb
  - name: libhipsparse4
    version: 7.2.4-1~exp1
    sha256: 21198c9110dbe53bf656887aa0e76074362d55d4a01836e6aff033fe3fafa93f
  - name: libhsa-runtime-dev
    version: 7.2.4+dfsg-1~exp1
    sha256: 18b204f235cfb402833ecfc4c8a3d80842c038df3925e4e0148173a70e3d4c32
  - name: libhsa-runtime64-1
    version: 7.2.4+dfsg-1~exp1
    sha256: 5298b55763e0f756f154f4fb9e142b0a93cb8584ef57e6f26127d295e9d08641
  - name: libmiopen-dev
    version: 7.2.4+dfsg-1
    sha256: 016990485d0e9f9390888c35fe757f046fb942cff741bb3fc315b15cb895012c
  - name: libmiopen1
    version: 7.2.4+dfsg-1
    sha256: cfd040400a9495d01a0dcf26087c2c2ff4e2ba3ae6b2452328735e97dc707eaf
  - name: liboam-dev
    version: 7.2.4-1~exp1
    sha256: c1315f0d1c9084309b149fd0aa6c5ee6a7c899d2ee448872fe01e5e3584a2d38
  - name: liboam7
    version: 7.2.4-1~exp1
    sha256: b657fddfe581f3786ec993248070ccc13e7a5da7e2bc8df8cdacb1f2fbdcc4c6
  - name: librccl-dev
    version: 7.2.4-1~exp3
    sha256: c224353521f931fc9e9eb0800e401d5dde27d428a144f86d3766e52b9f40fdd5
  - name: librccl1
    version: 7.2.4-1~exp3
    sha256: 505da86bed73fa221b97681410dcdb25a6a4b05be9bf40023a976ba9936f060f
  - name: librocblas-dev
    version: 7.2.4-1~exp1
    sha256: 615ad67764a3dcfef8db7ac5b24458222bc0b1bb69b2fbf5a50c04bc74fc75b0
  - name: librocblas5
    version: 7.2.4-1~exp1
    sha256: d7b0bdb3ca744edc42894c0774c0f4d2341acb42190808dc49251c0d1319b685
  - name: librocfft-dev
    version: 7.2.4-1~exp1
    sha256: 91ecb5443387eb2e072c234c9033f2953be5e452d7520d15b4bbb050338f04c2
  - name: librocfft0
    version: 7.2.4-1~exp1
    sha256: 9c19c237198365ef45a21d22bf1691b10f92776f730c0146d16ff409ca15c3a4
  - name: librocm-core-dev
    version: 7.2.4-1~exp1
    sha256: 68d8959bd562a1f8abfeeb13aa31464f661ae33c5232139e278390ee9a5b79b7
  - name: librocm-core1
    version: 7.2.4-1~exp1
    sha256: 4904cc69dbaeea9e3b148d1ed4a4835567b41fb67e787393ff2f1991445f9d87
  - name: librocm-smi-dev
    version: 7.2.4-1~exp1
    sha256: 4453c05e5d992b6ae593d20cbcb0e4a450988a660b774e5170385b56ff05613d
  - name: librocm-smi64-7
    version: 7.2.4-1~exp1
    sha256: 65ddafb06d8d58532f3c34c1331fa03b39438d2c1cac23586ee778136758d9e5
  - name: librocprim-dev
    version: 7.2.4-1~exp1
    sha256: 648c0803bf8c9813a9d8cb35313b05aa0b4395e447ddffcc1d75c4abb76dcdf3
  - name: librocrand-dev
    version: 7.2.4-1~exp1
    sha256: e2aa1779d48a0e1c575f0108f86b173333c7318668506c9ea6eef09f55783066
  - name: librocrand1
    version: 7.2.4-1~exp1
    sha256: 9926865e63fa2dcb4224a7f78774ab1dc5ace888372f1e87e7f0c3ab16135258
  - name: librocsolver-dev
    version: 7.2.4-1~exp1+b1
    sha256: 74df6a508e9c251b597627d965418dc5c5499f6158b9f7a5202d0e783a510890
  - name: librocsolver0
    version: 7.2.4-1~exp1+b1
    sha256: 851981df23b9d2a5f00399b57498ac8efbccd203639283e28eb2a3154bc6b717
  - name: librocsparse-dev
    version: 7.2.4-1~exp1
    sha256: 90374f58fd021b02bb906b3d5b3e96338e9847e32f23fcbd1398c92bf43b6a70
  - name: librocsparse1
    version: 7.2.4-1~exp1
    sha256: b45eca42324826583edea4057497ad708e41cc55702b9899be7f5d862b171151
  - name: librocthrust-dev
    version: 7.2.4-1~exp1
    sha256: 400afb0f869891dd527e5b16f59fc6aeb68182a3aa3da603f4f78f0e7c9d8c70
  - name: libroctx-dev
    version: 7.2.4-1~exp1
    sha256: 0a3505f2b619393596c921942b93b9232a01b715e9e8e46dc95f1f01651ba9da
  - name: libroctx64-4
    version: 7.2.4-1~exp1
    sha256: a5e7dc76192e02a02dd4592762e394acfc800e2c956fb79ef7b0d01569455399
  - name: rocm-device-libs-22
    version: 7.2.4+dfsg-1~exp1
    sha256: 24b439be7c151ff67bc1f4f4f42a7c4047b3e6fd7905b9e6df89c0fa5dea8031
  - name: rocminfo
    version: 7.2.4-1
    sha256: ffbf4cc415e291015c8ad56e8d6614d941633a8a44b22de79304e763cbf3be8b
suites:
  sid:
    - name: libboost-atomic1.90.0
      version: 1.90.0-6.1+b1
      sha256: 3ac8fad0dc296353eb60826b544d3c8e2818f3623ecca2472524d20dd155b496
    - name: libboost-filesystem1.90.0
      version: 1.90.0-6.1+b1
      sha256: 2b6229f3165ca603f4607e0aa133fa4df4af579f59c4f12a730642fff0a0558d
    - name: libc6
      version: 2.43-7
      sha256: 5c71715c51103beb4fbba9fe9f8dff604af6610dfa71c70bff342f54a7860803
    - name: libfmt11
      version: 11.1.1+ds1-2
      sha256: a827d18384f362ccb174024588adcbee283646d82b8f5222a8b8abe60e332e4f
