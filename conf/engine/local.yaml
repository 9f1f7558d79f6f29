name: local  # many fits share this machine's cores, or take turns on its GPU; engine=ray spreads them over GPUs
