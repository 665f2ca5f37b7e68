"""Stan's No-U-Turn sampler, with our own starts, warm-up and retries."""
