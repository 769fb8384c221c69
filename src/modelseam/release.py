"""What names this release."""

VERSION = "1.1.0"
REPOSITORY = "OWNER/modelseam"
MAJOR_TAG = "v1"
