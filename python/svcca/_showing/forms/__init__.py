"""What each form of comparison writes, draws and says."""
