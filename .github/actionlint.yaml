paths:
  .github/workflows/modelseam.yml:
    ignore:
      # GitHub has job.workflow_sha and job.workflow_repository; actionlint 1.7.12 predates them.
      - 'property "workflow_(sha|repository)" is not defined'
