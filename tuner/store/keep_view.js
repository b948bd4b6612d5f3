// MLflow applies a saved view only when its link is first opened. After Back or a reload it takes the columns from the
// browser's storage, so each study's newest view is put there, once.
(() => {
  // A new browser would otherwise fall back to the pages for GenAI, and lose a quarter of the table to a chat panel.
  localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
  localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";

  const request = new XMLHttpRequest();
  request.open("GET", "ajax-api/2.0/mlflow/experiments/search?max_results=1000", false); // before MLflow starts
  request.send();
  for (const { experiment_id: id, tags = [] } of JSON.parse(request.responseText).experiments ?? []) {
    const [newest] = tags
      .filter((tag) => tag.key.startsWith("mlflow.sharedViewState.tuner-"))
      .map((tag) => JSON.parse(tag.value))
      .sort((first, second) => second.createdAt - first.createdAt);
    if (newest && localStorage.getItem(`tuner-view-${id}`) !== String(newest.createdAt)) {
      localStorage.setItem(`MLflowLocalStorage-1.1-ExperimentPage-["${id}"]-ReactComponentState`, newest.state);
      localStorage.setItem(`tuner-view-${id}`, newest.createdAt);
    }
  }
})();
