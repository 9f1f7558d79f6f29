"""What the networks share: DocNADE and NVDM."""
