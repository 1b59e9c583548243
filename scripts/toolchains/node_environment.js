// Lets getenv see the variables that node was started with. The quotes keep the name from a minifier.
Module["preRun"] = [() => typeof ENV == "object" && Object.assign(ENV, process.env)];
