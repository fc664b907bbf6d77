import java.io.File;
import java.util.Scanner;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;

/**
 * Runs the nameservice "pair" on loopback: two NameNodes, of which the second is active. Its arguments are a folder, and
 * the RPC and HTTP ports of each. It takes commands such as "standby 1", "active 0" and "stop 1" on its standard input.
 */
public class HdfsPair {
  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.setInt("dfs.replication", 1);
    conf.set("fs.defaultFS", "hdfs://pair");
    conf.set("dfs.client.failover.proxy.provider.pair", "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider");
    MiniDFSNNTopology.NSConf service = new MiniDFSNNTopology.NSConf("pair");
    for (int i = 0; i < 2; i++) {
      int rpcPort = Integer.parseInt(args[1 + 2 * i]);
      int httpPort = Integer.parseInt(args[2 + 2 * i]);
      service.addNN(new MiniDFSNNTopology.NNConf("nn" + i).setIpcPort(rpcPort).setHttpPort(httpPort));
    }
    MiniDFSNNTopology topology = new MiniDFSNNTopology().addNameservice(service);
    MiniDFSCluster cluster = new MiniDFSCluster.Builder(conf, new File(args[0])).nnTopology(topology).numDataNodes(1).build();
    cluster.transitionToActive(1);
    cluster.waitActive();
    System.out.println("port " + args[4]);
    Scanner commands = new Scanner(System.in);
    for (int count = 1; commands.hasNext(); count++) {
      String command = commands.next();
      int index = commands.nextInt();
      if (command.equals("active")) cluster.transitionToActive(index);
      else if (command.equals("standby")) cluster.transitionToStandby(index);
      else cluster.shutdownNameNode(index);
      System.out.println("done " + count);
    }
    Runtime.getRuntime().halt(0);
  }
}
