"""What modelseam does differently inside GitHub Actions."""
