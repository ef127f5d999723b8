{base: smoke, backbone: test_efficientnet, decoder_channels: 8, max_steps: 60}
